// Package broker is the contract between the engine and a message broker. Each subpackage adapts
// one broker to it, and package testsuite/brokertest checks that it does.
package broker

import (
	"context"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

// Adapter is one kind of broker. Programs pass those they need to the engine, and link no others.
type Adapter struct {
	// Kind is the adapter's key in a source's settings, and the Broker of the origins it writes.
	Kind string
	// Open checks the settings and does not touch the network: a broker that is away must not
	// keep the engine from starting.
	Open func(source config.Source) (Broker, error)
}

// Broker is one source's connection. Its methods may be called at the same time.
type Broker interface {
	// Drain passes dead letters to the sink, and acknowledges each only after Keep has returned
	// nil for it. It runs until ctx ends or the connection fails; the engine then calls it again,
	// with backoff. No message is too odd to pass on.
	Drain(ctx context.Context, sink Sink) error

	// Resolve says where a message from that origin is published, from the settings alone. A
	// target that is not zero replaces the origin. An origin with no Broker was typed by a sender
	// and never chooses the destination. The error tells an operator what to configure.
	Resolve(origin lazaret.Origin, target config.Target) (Destination, error)

	// Publish returns nil once the broker has durably accepted the message. The error wraps
	// lazaret.ErrUncertain if it may have arrived, and lazaret.ErrPermanent if it never will. Any
	// other error means that it did not arrive and may be tried again. One call sends at most one
	// copy. Errors hold no credentials.
	Publish(ctx context.Context, to Destination, message Outgoing) error

	// Close releases the connections.
	Close() error
}

// Sink is the engine's side of a drain. It may be called from several goroutines.
type Sink interface {
	// Keep returns nil once the dead letters are on disk. While the store is unavailable it blocks
	// and tries again, so that messages are held, not handed back in a loop. It fails only when
	// ctx ends.
	Keep(ctx context.Context, letters []lazaret.DeadLetter) error

	// Report tells the source's health: nil after a sound contact with the broker, or a problem
	// that the drain goes on despite.
	Report(problem error)
}

// Destination is where a plan publishes. It is part of what is approved.
type Destination struct {
	// Name is for people, and differs whenever the receivers may: it has the broker's kind, host
	// and entity, and no credentials.
	Name string
	// Address is what Origin.Address says of a message that was published here and failed again.
	Address string
	// Target is the entity to send to.
	Target config.Target
	// FanOut is set when consumers other than the one that failed may get the message.
	FanOut bool
}

// Outgoing is a message to publish. Adapters drop the fields that their broker manages.
type Outgoing struct {
	// Message is rebuilt from its Native form, if this adapter wrote one, and else from its fields.
	// Its Body is always the one to send.
	Message lazaret.Message
	Origin  lazaret.Origin
	// Rewritten means that Message is a new one: its ID, Type and Body replace those in Native.
	Rewritten bool
	// ReplayID is the same on every try of one attempt, and new for a new attempt.
	ReplayID string
	// Stamp holds Lazaret's string headers and, for a new message, the headers in which a framework
	// keeps its id and type. They replace any of the same name.
	Stamp []lazaret.Header
	// Strip, unless nil, reports the headers to leave out.
	Strip func(name string) bool
}
