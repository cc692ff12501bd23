// Package brokertest is the conformance suite of package broker. An adapter's tests describe their
// broker with a Harness, and pass it to Run and to BenchmarkDrain.
package brokertest

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/config"
)

// Harness describes an adapter and its broker to the suite.
type Harness struct {
	Adapter broker.Adapter
	// NewFixture makes a consumer's queue and its dead-letter queue, both empty and used by no
	// other test. Tests run in parallel.
	NewFixture   func(tb testing.TB) Fixture
	Capabilities Capabilities

	// Headers generates a message's headers, in the form that the adapter shows them. The default
	// is Headers(CommonValues()).
	Headers *rapid.Generator[[]lazaret.Header]
	// Bodies generates a message's body. The default is BinaryBodies().
	Bodies *rapid.Generator[[]byte]

	// Read, unless nil, completes each captured dead letter, as the engine does from a framework's
	// headers. It is for brokers on which only such headers name the origin.
	Read func(letter *lazaret.DeadLetter)
	// Strip, unless nil, reports the headers that the fixture adds when it dead-letters.
	Strip func(name string) bool
}

// Capabilities says what a broker can do. The suite asks for nothing that is not declared.
type Capabilities struct {
	// DeliveryID means that a dead letter has the same Origin.DeliveryID at each delivery.
	// A broker without one must set Origin.Redelivered.
	DeliveryID bool
	// MessageID means that the broker carries Message.ID.
	MessageID bool
	// MessageType means that the broker carries Message.Type.
	MessageType bool
	// Properties means that the broker carries Message.ContentType and Message.CorrelationID.
	Properties bool
	// Ordered means that dead letters are drained in the order in which they died.
	Ordered bool
	// NilBody means that a nil body and an empty one stay different.
	NilBody bool
	// NoRights means that the server under test checks no rights, so that the fixture is no Forbidder.
	NoRights bool
}

// Fixture is one consumer's queue and its dead-letter queue. Its methods use the broker's own
// client, never the adapter. They wait as long as they need to, and fail the test if they cannot act.
type Fixture interface {
	// Source holds the settings that drain the dead-letter queue. Where the broker does not record
	// where a message failed, its ReplayTo names the consumer's queue.
	Source() config.Source
	// Address is the Origin.Address of these dead letters, or empty if the broker cannot tell.
	Address() string
	// Missing names a destination that does not exist.
	Missing() config.Target

	// DeadLetter sends the messages, in order, and has the consumer fail each for good.
	DeadLetter(tb testing.TB, messages ...lazaret.Message)
	// Receive takes the next message from the consumer's queue. It leaves out the headers that the
	// broker adds to any delivery.
	Receive(tb testing.TB) lazaret.Message
	// FailNext has the consumer fail the next message in its queue for good.
	FailNext(tb testing.TB)
	// Unacknowledged counts the dead letters that the broker still has, held by a drain or not.
	// The count may lag.
	Unacknowledged(tb testing.TB) int
}

// Releaser is a Fixture whose broker keeps dead letters from a new drain for a while after the
// drain that held them has gone.
type Releaser interface {
	// Release ends the locks or visibility timeouts on the dead-letter queue.
	Release(tb testing.TB)
}

// Forbidder is a Fixture that can take rights away. Without it, missing rights are not tested.
type Forbidder interface {
	// Forbid denies both reading the dead letters and publishing to the consumer's queue.
	Forbid(tb testing.TB) Denial
}

// Denial is a state in which rights are missing.
type Denial struct {
	// Source holds the settings that lack the rights.
	Source config.Source
	// Cause is text that an error about the denial must contain, in any case.
	Cause string
	// Secret, unless empty, is a credential that no error may contain.
	Secret string
	// Lift, unless nil, makes Fixture.Source work again.
	Lift func()
}

// BareReceiver is a Fixture that BenchmarkDrain can use.
type BareReceiver interface {
	// ReceiveBare receives and acknowledges that many dead letters as quickly as the broker's client
	// can, from a new connection, and does nothing else with them.
	ReceiveBare(tb testing.TB, count int)
}
