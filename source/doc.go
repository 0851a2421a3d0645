// Package source reads policy documents from a folder, a file or a Git ref.
//
// [New] checks a location and its options without connecting. [Source.Load] then
// returns the current [Revision], whole or not at all. A folder with a
// kustomization is built with kustomize, from a copy in memory that cannot reach
// the network and in which every value is quoted as it was typed. Any
// other folder is read recursively.
//
// The package does not know what a policy is: a [Document] converts to a
// policies.Document, and that package picks the policies out. Remote bases,
// kustomize plugins, Helm charts, submodules and Git LFS are refused.
//
// Importing it lets go-git use the multi_ack capability, for the whole program.
package source
