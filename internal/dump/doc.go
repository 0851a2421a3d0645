// Package dump reads what kubectl get printed, and answers for it as a cluster would.
//
// [Read] takes files, folders and stdin, in YAML or JSON: objects, lists, and files that were joined. It reads each as a
// stream, and a long list a few items at a time. Of each object it parses the metadata, and keeps the rest as JSON until a
// query asks for it. [New] starts an empty [Dump], for a policy test to add to.
//
// A dump knows only the kinds that are in it, so one that is missing is an error and never an empty list.
// Nothing may be added once it is being read.
//
// No error passes on a parser's message, or quotes more than a well-formed object's kind and name: the text may be a Secret's.
package dump
