package sqs

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

type queue struct {
	url        string
	attributes map[string]string
	// deadLetters takes a message that has been received maxReceives times.
	deadLetters *queue
	maxReceives int
	messages    []*message
	// deduplicated holds each deduplication id that was ever sent.
	deduplicated map[string]bool
}

type message struct {
	types.Message

	receives    int
	hiddenUntil time.Time
}

func (q *queue) isFIFO() bool { return strings.HasSuffix(q.url, ".fifo") }

func (q *queue) number(attribute string) int {
	value, _ := strconv.Atoi(q.attributes[attribute])
	return value
}

// withQueue runs an operation on a queue, under the server's lock.
func withQueue[Output any](s *Server, url *string, operation func(*queue) (Output, error)) (Output, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[path.Base(aws.ToString(url))]
	if q == nil {
		var none Output
		return none, refusal{"QueueDoesNotExist", "The specified queue does not exist."}
	}
	return operation(q)
}

func (s *Server) createQueue(input awssqs.CreateQueueInput) (*awssqs.CreateQueueOutput, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := aws.ToString(input.QueueName)
	q := &queue{url: s.URL + "/" + account + "/" + name, deduplicated: map[string]bool{}, attributes: map[string]string{
		"QueueArn":               "arn:aws:sqs:us-east-1:" + account + ":" + name,
		"VisibilityTimeout":      "30",
		"MaximumMessageSize":     "1048576",
		"MessageRetentionPeriod": "345600",
	}}
	maps.Copy(q.attributes, input.Attributes)
	if text := q.attributes["RedrivePolicy"]; text != "" {
		var policy struct {
			Target      string `json:"deadLetterTargetArn"`
			MaxReceives int    `json:"maxReceiveCount"`
		}
		if err := json.Unmarshal([]byte(text), &policy); err != nil {
			return nil, err
		}
		q.deadLetters, q.maxReceives = s.queues[policy.Target[strings.LastIndex(policy.Target, ":")+1:]], policy.MaxReceives
	}
	s.queues[name] = q
	return &awssqs.CreateQueueOutput{QueueUrl: &q.url}, nil
}

func (s *Server) getQueueAttributes(input awssqs.GetQueueAttributesInput) (*awssqs.GetQueueAttributesOutput, error) {
	return withQueue(s, input.QueueUrl, func(q *queue) (*awssqs.GetQueueAttributesOutput, error) {
		hidden, now := 0, time.Now()
		for _, message := range q.messages {
			if message.hiddenUntil.After(now) {
				hidden++
			}
		}
		attributes := maps.Clone(q.attributes)
		attributes["ApproximateNumberOfMessages"] = strconv.Itoa(len(q.messages) - hidden)
		attributes["ApproximateNumberOfMessagesNotVisible"] = strconv.Itoa(hidden)
		return &awssqs.GetQueueAttributesOutput{Attributes: attributes}, nil
	})
}

// sourceList is spelled in lower case on the wire, unlike every other answer.
type sourceList struct {
	URLs []string `json:"queueUrls"`
}

func (s *Server) listSources(input awssqs.ListDeadLetterSourceQueuesInput) (sourceList, error) {
	return withQueue(s, input.QueueUrl, func(q *queue) (sources sourceList, _ error) {
		for _, other := range s.queues {
			if other.deadLetters == q {
				sources.URLs = append(sources.URLs, other.url)
			}
		}
		slices.Sort(sources.URLs)
		return sources, nil
	})
}

// Reveal ends every visibility timeout.
func (s *Server) Reveal() {
	s.eachMessage(func(message *message) { message.hiddenUntil = time.Time{} })
}

// SpoilChecksums makes the checksum of every stored message wrong.
func (s *Server) SpoilChecksums() {
	s.eachMessage(func(message *message) { message.MD5OfBody = checksum("") })
}

func (s *Server) eachMessage(change func(*message)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		for _, message := range q.messages {
			change(message)
		}
	}
}
