package sqs

import (
	"cmp"
	"crypto/md5" //nolint:gosec // It is SQS's checksum.
	"encoding/hex"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/sqsbundle"
)

const (
	maxAttributes   = sqsbundle.MaxAttributes
	maxMessageBytes = 1 << 20
	// replayIDBytes is ample for the attribute that holds a replay's id.
	replayIDBytes = 128
)

// What approvers are told.
const (
	lossNoRoom = "The message is at SQS's limit of ten attributes or 1 MiB, so a replay may have no room for " +
		"Lazaret's headers. If it fails again, it is matched to its case by its id and body."
	lossTruncated = "EventBridge cut this payload short, so it cannot be replayed. Recover it by another route."
	lossChecksum  = "The body does not match SQS's checksum of it, so it may differ from what was sent."
	lossEnvelope  = "NServiceBus's failure headers are inside the body, which a replay sends unchanged."
)

// deadLetter turns a received message into evidence. It cannot fail.
func (q *queue) deadLetter(received types.Message) lazaret.DeadLetter {
	captured := nativeOf(received)
	body := []byte(aws.ToString(received.Body))
	inside := unwrap(body)
	message := lazaret.Message{
		// The last of a name counts, so what SQS carried outranks what an envelope says.
		Headers: append(inside.headers, captured.Attributes.view()...),
		Body:    body,
		Native:  captured.encode(),
	}
	named := func(name string) string {
		if header, _ := message.Header(name); name != "" {
			return header.Value
		}
		return ""
	}
	message.ID = cmp.Or(named(q.settings.IDAttribute), inside.id)
	message.Type = cmp.Or(named(q.settings.TypeAttribute), inside.messageType)

	letter := lazaret.DeadLetter{
		Message: message,
		Origin:  lazaret.Origin{Broker: kind, DeliveryID: captured.MessageID, EnqueuedAt: captured.sentAt()},
	}
	q.explain(&letter, captured)
	if q.url.isFIFO() {
		letter.Message.OrderingKey = captured.System[types.MessageSystemAttributeNameMessageGroupId]
		letter.Origin.Sequence = new(q.arrivals.next())
		// On a FIFO queue the clock restarts at the move. On a standard one it says nothing of it.
		letter.Failure.LastFailedAt = captured.sentAt()
	}

	own := captured.ownAttributes()
	letter.Origin.NoRoomForStamp = len(own) >= maxAttributes || len(body)+own.size()+replayIDBytes > maxMessageBytes
	for _, loss := range []struct {
		applies bool
		text    string
	}{
		{letter.Origin.NoRoomForStamp, lossNoRoom},
		{captured.isTruncated(), lossTruncated},
		{!matchesChecksum(body, received.MD5OfBody), lossChecksum},
		{inside.hasFailureHeaders, lossEnvelope},
	} {
		if loss.applies {
			letter.Losses = append(letter.Losses, loss.text)
		}
	}
	return letter
}

// explain says who put the message in the dead-letter queue: a service, SQS or the application.
func (q *queue) explain(letter *lazaret.DeadLetter, captured native) {
	failure, written := captured.serviceFailure()
	switch {
	case written != nil:
		letter.Failure = failure
		letter.Failure.LastFailedAt = captured.sentAt()
	case captured.sourceARN() != "":
		letter.Origin.Address = nameInARN(captured.sourceARN())
		letter.Failure.BrokerReason = "MaxReceiveCountExceeded"
		// The count runs on in the dead-letter queue, and includes this delivery.
		receives, _ := strconv.Atoi(captured.System[types.MessageSystemAttributeNameApproximateReceiveCount])
		letter.Failure.Attempts = max(receives-1, 0)
	default:
		letter.Origin.Address, letter.Origin.Assumed = q.settings.OriginQueue, q.settings.OriginQueue != ""
	}
}

func (n native) sentAt() time.Time {
	milliseconds, err := strconv.ParseInt(n.System[types.MessageSystemAttributeNameSentTimestamp], 10, 48)
	if err != nil || milliseconds <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds).UTC()
}

// matchesChecksum is true where there is no checksum, or FIPS mode forbids computing it.
func matchesChecksum(body []byte, checksum *string) bool {
	hash := md5.New() //nolint:gosec // It is SQS's checksum.
	if _, err := hash.Write(body); err != nil || checksum == nil {
		return true
	}
	return hex.EncodeToString(hash.Sum(nil)) == *checksum
}

// sequencer numbers a FIFO queue's messages as they arrive, which within a group is their order.
// SQS's own sequence numbers have 128 bits. Following the clock keeps the order over a restart.
type sequencer struct {
	mu   sync.Mutex
	last int64
}

func (s *sequencer) next() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = max(s.last+1, time.Now().UnixMicro())
	return s.last
}
