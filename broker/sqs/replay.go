package sqs

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// replay is a message ready to be sent, with as much of the stamp as the queue will take.
type replay struct {
	request awssqs.SendMessageInput
	own     attributes
	// stamp holds what there are attributes to spare for, the most needed first.
	stamp []lazaret.Header
}

func (q *queue) rebuild(url queueURL, message broker.Outgoing) (replay, error) {
	captured := isNative(message.Message.Native)
	var original native
	var err error
	if captured {
		original, err = decodeNative(message.Message.Native)
	} else {
		original, err = nativeFromFields(message)
	}
	if err != nil {
		return replay{}, err
	}
	if original.isTruncated() && !message.Rewritten {
		return replay{}, errors.New("EventBridge cut the payload short, so it is never replayed")
	}
	if body := message.Message.Body; len(body) == 0 || !utf8.Valid(body) {
		// The SDK would replace what is not UTF-8 without a word.
		return replay{}, errors.New("SQS takes only a body that is UTF-8 text, and not empty")
	}

	built := replay{own: original.ownAttributes(), request: envelopeFor(url, original, message)}
	// A framework writes its failure attributes again if the replay fails, and needs their places.
	spare := maxAttributes - len(built.own)
	built.own.strip(func(name string) bool { return message.Strip != nil && message.Strip(name) })
	additions := slices.Clone(message.Stamp)
	if message.Rewritten || !captured {
		additions = slices.Insert(additions, 0,
			lazaret.StringHeader(q.settings.IDAttribute, message.Message.ID),
			lazaret.StringHeader(q.settings.TypeAttribute, message.Message.Type))
	}
	if len(built.own) > maxAttributes {
		return replay{}, fmt.Errorf("the message has %d headers, and SQS takes %d", len(built.own), maxAttributes)
	}
	built.add(additions, spare)
	return built, nil
}

// nativeFromFields serves a message that was pushed, imported from another broker, or made anew.
func nativeFromFields(message broker.Outgoing) (native, error) {
	converted := native{Attributes: attributes{}}
	for _, header := range message.Message.Headers {
		if message.Strip != nil && message.Strip(header.Name) {
			continue
		}
		value, err := attributeOf(header)
		if err != nil {
			return native{}, err
		}
		converted.Attributes[header.Name] = value
	}
	return converted, nil
}

// add replaces the attributes that are there, and queues the rest for the spare places. The
// replay's id and the message's own id and type may also take a place that stripping has freed.
func (r *replay) add(headers []lazaret.Header, spare int) {
	for _, header := range headers {
		_, present := r.own[header.Name]
		packed := r.own.replacePacked(header)
		switch {
		case header.Name == "" || header.Value == "":
			delete(r.own, header.Name)
		case present:
			r.own[header.Name] = stringAttribute(header.Value)
		case packed: // It needs no attribute of its own.
		case header.Name == lazaret.HeaderReplayID:
			r.stamp = slices.Insert(r.stamp, 0, header)
		default:
			r.stamp = append(r.stamp, header)
		}
	}
	needed := slices.IndexFunc(r.stamp, func(header lazaret.Header) bool {
		return isStamp(header.Name) && header.Name != lazaret.HeaderReplayID
	})
	if needed < 0 {
		needed = len(r.stamp)
	}
	r.stamp = r.stamp[:min(len(r.stamp), max(spare, needed), maxAttributes-len(r.own))]
}

// withStamp returns the request with the first few headers of the stamp.
func (r *replay) withStamp(count int) *awssqs.SendMessageInput {
	all := maps.Clone(r.own)
	for _, header := range r.stamp[:count] {
		all[header.Name] = stringAttribute(header.Value)
	}
	request := r.request
	if len(all) > 0 {
		request.MessageAttributes = all.forSDK()
	}
	return &request
}

// envelopeFor returns all of the request but the message's attributes.
func envelopeFor(url queueURL, original native, message broker.Outgoing) awssqs.SendMessageInput {
	request := awssqs.SendMessageInput{QueueUrl: new(url.String()), MessageBody: new(string(message.Message.Body))}
	if trace := original.System[types.MessageSystemAttributeNameAWSTraceHeader]; trace != "" {
		request.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{
			string(types.MessageSystemAttributeNameForSendsAWSTraceHeader): {DataType: new(typeString), StringValue: &trace},
		}
	}
	group := original.System[types.MessageSystemAttributeNameMessageGroupId]
	if url.isFIFO() {
		// SQS accepts and drops a repeated id. So a retry of one attempt must repeat it, and a new
		// attempt must not.
		attempt := cmp.Or(message.ReplayID, rand.Text())
		request.MessageDeduplicationId = new(fifoID(attempt))
		group = fifoID(cmp.Or(group, message.Message.OrderingKey, attempt))
	}
	if group != "" {
		request.MessageGroupId = &group
	}
	return request
}

var validFIFOID = regexp.MustCompile(`^[!-~]{1,128}$`)

// fifoID returns the text, or its digest if SQS would not take it as an id.
func fifoID(text string) string {
	if validFIFOID.MatchString(text) {
		return text
	}
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:])
}
