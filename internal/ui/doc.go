// Package ui serves the read-only page of metadrift ui.
//
// It decides nothing. Each view shows a model that a command has too: status.Status, report.Report, report.Share,
// inspect.Explanation, inspect.History and inventory.Inventory. A view's file turns the query into a call of its model,
// and its template has the same name.
//
// Clusters are slow, and may be down, so no request waits long for one. A feed reads in the background and hands out its
// last reading. The page says how old that is, and ui.js fetches the same address again and merges the answer in.
//
// Anything that a cluster or a policy says is someone else's text. html/template escapes it, and the content security policy
// allows no inline script or style, which is why bars are drawn in SVG.
package ui
