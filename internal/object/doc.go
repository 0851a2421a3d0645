// Package object names the objects that the engine works on, so that the queue, the caps and the state need nothing else of them.
//
// An [ID] is a kind, a namespace and a name. It has no uid, so it goes on naming a Node that has registered again.
// A selection that list() reads has an ID too, from [ListID]: an edit of it is counted and held like that of one object.
package object
