// Package daemon is the run command: it keeps a cluster repaired until it is stopped.
//
// Every replica polls the source, and follows the state ConfigMap. The one that holds the Lease also has a term, with four loops:
//
//   - follow binds the newest revision to the cluster's kinds, and offers it for the next sweep.
//   - runSweeps asks package rollout which revision is in force, and has the reconciler sweep by it.
//   - keepState saves what status shows, and answers pause, resume and approve.
//   - keepLedger flushes and tidies the ledger, and checks the locks.
//
// Watch events go straight to the reconciler. The recorder turns its results into the log, Events and metrics.
package daemon
