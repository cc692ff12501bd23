package servicebus

import (
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

const (
	claimsNode       = "$cbs"
	managementSuffix = "/$management"
	sessionFilter    = "com.microsoft:session-filter"
	// sourceFilters is the position of the filters among a source's fields.
	sourceFilters = 7
	// unixEpochTicks is 1970 in .NET's count of 100 ns since the year 1.
	unixEpochTicks = 621355968000000000
)

func (s *session) attach(fields wire.List) {
	const settled, initialDeliveryCount = 1, 9
	l := &link{
		session:       s,
		name:          fields.At(wire.AttachName).Text(),
		handle:        uint32(fields.At(wire.AttachHandle).Uint()),
		delivers:      fields.At(wire.AttachIsReceiver).Bool(),
		presettled:    fields.At(wire.AttachSenderSettleMode).Uint() == settled,
		deliveryCount: uint32(fields.At(initialDeliveryCount).Uint()),
	}
	s.links[uint64(l.handle)] = l
	_, source := fields.At(wire.AttachSource).Composite()
	_, target := fields.At(wire.AttachTarget).Composite()
	open := func() *refusal { return l.openSender(target.At(0).Text()) }
	l.path = pathOf(target.At(0).Text())
	if l.delivers {
		l.path, l.replyAddress, l.deliveryCount = pathOf(source.At(0).Text()), target.At(0).Text(), 0
		open = func() *refusal { return l.openReceiver(source) }
	}
	answer := func(refused *refusal) { l.answerAttach(fields, refused) }
	if l.path == claimsNode || strings.HasSuffix(l.path, managementSuffix) {
		answer(nil)
		return
	}
	l.perform(OnAttach, open, answer)
}

// pathOf drops the scheme and the host that some clients put in an address.
func pathOf(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		_, address, _ = strings.Cut(rest, "/")
	}
	return strings.Trim(address, "/")
}

func (l *link) openSender(address string) *refusal {
	server := l.session.connection.server
	entity := server.entity(l.path)
	switch {
	case server.denied&Send != 0:
		return unauthorized("Send")
	case entity == nil && server.queue(l.path) == nil:
		return notFound(address)
	case entity == nil || entity.kind == kindSubscription:
		return &refusal{conditionNotAllowed, "Messages can be sent only to a queue or a topic."}
	}
	l.entity = entity
	return nil
}

func (l *link) openReceiver(source wire.List) *refusal {
	server := l.session.connection.server
	queue := server.queue(l.path)
	filters, _ := source.At(sourceFilters).Map()
	wanted := filters.Get(sessionFilter)
	switch {
	case server.denied&Listen != 0:
		return unauthorized("Listen")
	case queue == nil:
		return notFound(l.path)
	case queue == queue.entity.queues[DeadLetterSuffix] && queue.entity.options.ForwardDeadLettersTo != "":
		return &refusal{conditionNotAllowed, "Cannot create a message receiver on an entity with auto-forwarding enabled."}
	case queue.hasSessions() != (wanted != nil):
		return &refusal{conditionNotAllowed, "An entity that requires sessions takes session receivers, and no other entity does."}
	}
	if queue.hasSessions() {
		if wanted.Kind() == wire.KindDescribed {
			_, wanted = wanted.Described()
		}
		var refused *refusal
		if l.sessionID, refused = queue.lockSession(wanted); refused != nil {
			return refused
		}
	}
	l.queue, queue.receivers = queue, append(queue.receivers, l)
	return nil
}

// answerAttach mirrors the client's attach. A refusal is an attach to nothing, then a detach.
func (l *link) answerAttach(request wire.List, refused *refusal) {
	server := l.session.connection.server
	source, target := request.At(wire.AttachSource), request.At(wire.AttachTarget)
	var properties wire.Value
	switch {
	case refused != nil:
		source, target = nil, nil
	case l.queue != nil && l.queue.hasSessions():
		_, fields := source.Composite()
		filters, _ := fields.At(sourceFilters).Map()
		granted := wire.String(l.sessionID)
		if descriptor, _ := filters.Get(sessionFilter).Described(); descriptor != nil {
			granted = wire.Described(descriptor, granted) // each client expects the form that it used
		}
		source = wire.Composite(codeSource, fields.With(sourceFilters, filters.With(wire.Symbol(sessionFilter), granted).Encode())...)
		ticks := unixEpochTicks + server.now().Add(l.queue.entity.options.LockDuration).UnixNano()/100
		properties = wire.Map{{Key: wire.Symbol("com.microsoft:locked-until-utc"), Value: wire.Int64(ticks)}}.Encode()
	}
	var maxMessageSize wire.Value
	if !l.delivers {
		maxMessageSize = wire.Number(wire.KindUint64, uint64(server.options.MaxMessageSize))
	}
	l.session.send(wire.Attach, wire.String(l.name), wire.Uint32(l.handle), wire.Bool(!l.delivers),
		request.At(wire.AttachSenderSettleMode), request.At(wire.AttachReceiverSettleMode), source, target,
		nil, nil, wire.Uint32(0), maxMessageSize, nil, nil, properties)
	switch {
	case refused != nil:
		l.detach(refused)
	case !l.delivers:
		l.grantCredit()
	}
}

// detach closes the link, or confirms that the client has.
func (l *link) detach(cause *refusal) {
	l.release()
	l.session.send(wire.Detach, wire.Uint32(l.handle), wire.Bool(true), cause.encode())
}

// release forgets the link, and takes back what it had locked.
func (l *link) release() {
	delete(l.session.links, uint64(l.handle))
	if l.queue != nil {
		l.queue.receivers = slices.DeleteFunc(l.queue.receivers, func(other *link) bool { return other == l })
		l.queue.unlockWhere(func(held *lock) bool { return held.holder == l })
	}
}
