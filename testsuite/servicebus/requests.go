package servicebus

import (
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

// maxPeek is the most messages that one peek returns.
const maxPeek = 250

// answerRequest serves a request to $cbs, which takes any token, or to an entity's $management.
func (l *link) answerRequest(payload []byte) {
	request, _ := wire.ParseMessage(payload)
	var (
		result  wire.Map
		refused *refusal
	)
	if l.path != claimsNode {
		operation := request.Application.Get("operation").Text()
		result, refused = l.session.connection.server.manage(strings.TrimSuffix(l.path, managementSuffix), operation, request.BodyMap())
	}
	status, description := int32(http.StatusOK), "OK"
	var properties wire.Map
	switch {
	case refused != nil:
		status, description = refused.status(), refused.description
		properties = field("errorCondition", wire.Symbol(refused.condition))
	case result == nil && l.path != claimsNode:
		status = http.StatusNoContent
	}
	statusKey, descriptionKey := "statusCode", "statusDescription"
	if l.path == claimsNode {
		statusKey, descriptionKey = "status-code", "status-description"
	}
	reply := wire.Message{
		Properties:  wire.List{}.With(wire.PropertyCorrelationID, request.Properties.At(wire.PropertyMessageID)),
		Application: properties.With(wire.String(statusKey), wire.Int32(status)).With(wire.String(descriptionKey), wire.String(description)),
		Body:        wire.ValueBody(result.Encode()),
	}
	if to := l.replyLink(request.Properties.At(wire.PropertyReplyTo).Text()); to != nil {
		to.replies = append(to.replies, reply.Encode())
		to.sendReplies()
	}
}

// replyLink finds the receiver that a request names: by its address, or as the JavaScript client
// does, by its name.
func (l *link) replyLink(replyTo string) *link {
	for _, session := range l.session.connection.sessions {
		for _, other := range session.links {
			if other.delivers && other.path == l.path && (other.replyAddress == replyTo || other.name == replyTo) {
				return other
			}
		}
	}
	return nil
}

func field(name string, value wire.Value) wire.Map {
	return wire.Map{{Key: wire.String(name), Value: value}}
}

// manage returns a nil result where there is no content.
func (s *Server) manage(path, operation string, arguments wire.Map) (wire.Map, *refusal) {
	queue := s.queue(path)
	switch {
	case s.denied&Listen != 0:
		return nil, unauthorized("Listen")
	case queue == nil:
		return nil, notFound(path)
	}
	switch operation {
	case "com.microsoft:peek-message":
		return queue.peekPage(arguments), nil
	case "com.microsoft:renew-lock":
		return queue.renew(lockTokens(arguments))
	case "com.microsoft:renew-session-lock":
		return queue.renewSession(arguments.Get("session-id").Text()), nil
	case "com.microsoft:get-session-state":
		return queue.sessionState(arguments.Get("session-id").Text()), nil
	case "com.microsoft:set-session-state":
		queue.setSessionState(arguments.Get("session-id").Text(), arguments.Get("session-state").Data())
		return wire.Map{}, nil
	case "com.microsoft:update-disposition":
		return wire.Map{}, queue.updateDisposition(arguments)
	default:
		return nil, &refusal{conditionNotImplemented, "The double does not implement " + operation + "."}
	}
}

func (q *queue) peekPage(arguments wire.Map) wire.Map {
	limit := min(max(arguments.Get("message-count").Int(), 0), maxPeek)
	var page wire.List
	for _, message := range q.peek(arguments.Get("from-sequence-number").Int(), int(limit)) {
		page = append(page, field("message", wire.Binary(message.annotated().Encode())).Encode())
	}
	if page == nil {
		return nil
	}
	return field("messages", page.Encode())
}

func lockTokens(arguments wire.Map) []lockToken {
	items, _ := arguments.Get("lock-tokens").Items()
	tokens := make([]lockToken, len(items))
	for i, item := range items {
		tokens[i], _ = uuid.FromBytes(item.Data()) // the zero token locks nothing
	}
	return tokens
}

func (q *queue) renew(tokens []lockToken) (wire.Map, *refusal) {
	var expirations []wire.Value
	for _, token := range tokens {
		held := q.locks[token]
		if held == nil {
			return nil, errLockLost
		}
		held.until = q.entity.server.now().Add(q.entity.options.LockDuration)
		q.entity.server.renewals++
		expirations = append(expirations, wire.Timestamp(held.until))
	}
	if expirations == nil {
		return nil, errLockLost
	}
	return field("expirations", wire.Array(expirations...)), nil
}

func (q *queue) renewSession(session string) wire.Map {
	until := q.entity.server.now().Add(q.entity.options.LockDuration)
	for _, held := range q.locks {
		if held.message.session() == session {
			held.until = until
		}
	}
	return field("expiration", wire.Timestamp(until))
}

func (q *queue) sessionState(session string) wire.Map {
	if state := q.states[session]; len(state) > 0 {
		return field("session-state", wire.Binary(state))
	}
	return field("session-state", wire.Null())
}

func (q *queue) setSessionState(session string, state []byte) {
	if q.states == nil {
		q.states = map[string][]byte{}
	}
	q.states[session] = slices.Clone(state)
}

var outcomesByStatus = map[string]outcome{"completed": completed, "abandoned": abandoned, "suspended": deadLettered}

func (q *queue) updateDisposition(arguments wire.Map) *refusal {
	properties, _ := arguments.Get("properties-to-modify").Map()
	if reason := arguments.Get("deadletter-reason"); !reason.IsNull() {
		properties = append(properties, because(reason.Text(), arguments.Get("deadletter-description").Text())...)
	}
	for _, token := range lockTokens(arguments) {
		if refused := q.settle(token, outcomesByStatus[arguments.Get("disposition-status").Text()], properties); refused != nil {
			return refused
		}
	}
	return nil
}
