// Package queue gives objects their turns with a worker, fairly. It knows only their names.
//
// There is at most one job for each object, so two turns of one object never overlap. Whatever is asked during a turn
// becomes one more turn. A job comes from a watch event, from a sweep, or from both.
//
// Events have workers of their own, so that a new Node never waits behind a back-fill. The kinds that have work share the
// workers equally, so a kind whose writes hang holds up no other. A turn that fails is tried again with backoff, and one
// can wait for another object's, without deadlock.
//
// client-go's workqueue will not do: it has no priorities, and it indexes every item, which costs too much for a sweep of
// a million objects. Here an [Entry] becomes a job only when its turn comes.
package queue
