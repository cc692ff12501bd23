package servicebus

import (
	"net/http"

	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

// Rights is a set of the claims that a key or a role can have.
type Rights int

// The rights.
const (
	Listen Rights = 1 << iota
	Send
	Manage
)

// Deny takes those rights from every client, and gives back the others. It applies to the links
// and management requests that follow.
func (s *Server) Deny(rights Rights) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denied = rights
}

// Operation is something that a client does, and that can be made to fail.
type Operation string

// The operations.
const (
	// OnAttach is the opening of a sender or a receiver.
	OnAttach Operation = "attach"
	OnSend   Operation = "send"
	// OnComplete is the completion of a message over its link.
	OnComplete Operation = "complete"
)

// Fault is a way for an operation to fail.
type Fault string

// The faults.
const (
	// Busy refuses the operation as a throttled namespace does.
	Busy Fault = "busy"
	// Disconnect drops the connection before the operation takes effect.
	Disconnect Fault = "disconnect"
	// ApplyThenDisconnect lets the operation take effect, and drops the connection with no answer.
	ApplyThenDisconnect Fault = "apply, then disconnect"
	// ApplyThenDetach lets the operation take effect, and closes its link with no answer.
	ApplyThenDetach Fault = "apply, then detach"
)

// Fail makes the next operations of one kind fail, a fault each.
func (s *Server) Fail(operation Operation, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[operation] = append(s.faults[operation], faults...)
}

// PendingFaults returns how many of the faults given to Fail have yet to happen.
func (s *Server) PendingFaults() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, due := range s.faults {
		count += len(due)
	}
	return count
}

// perform applies an operation and answers it, unless a fault is due.
func (l *link) perform(operation Operation, apply func() *refusal, answer func(*refusal)) {
	connection := l.session.connection
	var fault Fault
	if due := connection.server.faults[operation]; len(due) > 0 {
		fault, connection.server.faults[operation] = due[0], due[1:]
	}
	switch fault {
	case Busy:
		answer(&refusal{conditionBusy, "The request was terminated because the entity is being throttled. Error code : 50009. Please wait 2 seconds and try again."})
	case Disconnect:
		connection.drop()
	case ApplyThenDisconnect:
		_ = apply()
		connection.drop()
	case ApplyThenDetach:
		_ = apply()
		l.detach(errForcedDetach)
	default:
		answer(apply())
	}
}

// DropConnections cuts every AMQP connection, as a network fault does.
func (s *Server) DropConnections() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for connection := range s.connections {
		connection.drop()
	}
}

// DetachLinks closes every sender and receiver, as Azure does after ten idle minutes.
func (s *Server) DetachLinks() {
	s.eachEntityLink(func(l *link) { l.detach(errForcedDetach) })
}

// SilenceReceivers stops all deliveries to the receivers that are open now, and tells them nothing.
func (s *Server) SilenceReceivers() {
	s.eachEntityLink(func(l *link) { l.silenced = true })
}

func (s *Server) eachEntityLink(do func(*link)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for connection := range s.connections {
		for _, session := range connection.sessions {
			for _, link := range session.links {
				if link.queue != nil || link.entity != nil {
					do(link)
				}
			}
		}
	}
}

// The error conditions that more than one place uses.
const (
	conditionBusy           = "com.microsoft:server-busy"
	conditionLockLost       = "com.microsoft:message-lock-lost"
	conditionNotAllowed     = "amqp:not-allowed"
	conditionNotFound       = "amqp:not-found"
	conditionNotImplemented = "amqp:not-implemented"
	conditionUnauthorized   = "amqp:unauthorized-access"
)

// refusal is an AMQP error.
type refusal struct{ condition, description string }

var errForcedDetach = &refusal{"amqp:link:detach-forced", "The link was force detached by the broker."}

func notFound(path string) *refusal {
	return &refusal{conditionNotFound, "The messaging entity '" + path + "' could not be found."}
}

func unauthorized(claim string) *refusal {
	return &refusal{conditionUnauthorized, "Unauthorized access. '" + claim + "' claim(s) are required to perform this operation."}
}

func (r *refusal) encode() wire.Value {
	if r == nil {
		return nil
	}
	return wire.Composite(codeError, wire.Symbol(r.condition), wire.String(r.description))
}

// status is the refusal as a management node reports it.
func (r *refusal) status() int32 {
	switch r.condition {
	case conditionLockLost:
		return http.StatusGone
	case conditionNotFound:
		return http.StatusNotFound
	case conditionUnauthorized:
		return http.StatusUnauthorized
	case conditionNotImplemented:
		return http.StatusNotImplemented
	default:
		return http.StatusBadRequest
	}
}
