// Package lazaret is the vocabulary of dead-letter recovery: the dead letter, the case that is
// opened for it, the plan that recovers it, and the verdict that ends it.
//
// Package worker runs the engine, and package client talks to a running one.
package lazaret
