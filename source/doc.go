// Package source reads policy documents from a folder, a file or a Git ref.
//
// [New] checks a location and its options without connecting. [Source.Load] then
// returns the current [Revision], whole or not at all. A folder with a
// kustomization is built with kustomize, from a copy in memory that cannot reach
// the network and in which every value is quoted as it was typed. Any
// other folder is read recursively.
//
// A [Document] converts to a policies.Document, and that package picks the
// policies out and checks them. This one knows only which of their fields are
// limits, so as to refuse an overlay that loses one without saying so. Remote bases,
// kustomize plugins, Helm charts, submodules and Git LFS are refused too.
//
// No problem quotes another tool's document, or passes on kustomize's message.
//
// Importing it lets go-git use the multi_ack capability, for the whole program.
package source
