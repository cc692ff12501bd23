// Package sqs is a small fake of Amazon SQS for tests. It has what moto lacks: the source of a dead
// letter, deduplication that outlasts a deletion, the limits on a message, and faults. It checks no
// signature, and nothing in it expires but visibility.
package sqs

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const account = "123456789012"

// Server is one region of one account, on a loopback port.
type Server struct {
	// URL is the endpoint.
	URL string

	mu       sync.Mutex
	queues   map[string]*queue
	faults   map[string]*Fault
	requests map[string]int
	serial   int
}

// Start runs a server until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	server := &Server{queues: map[string]*queue{}, faults: map[string]*Fault{}, requests: map[string]int{}}
	listener := httptest.NewServer(server)
	tb.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	server.URL = listener.URL
	return server
}

// Fault is what goes wrong with the requests for one action.
type Fault struct {
	// Times is how many requests it affects. Zero is all.
	Times int
	// Status, Code and Message refuse the request. The default status is 400.
	Status        int
	Code, Message string
	// FirstEntry fails only the first entry of a batch, with Code, under an answer of success.
	FirstEntry bool
	// HangUp carries the request out, and then closes the connection with no answer.
	HangUp bool
}

// Inject sets the fault of an action, such as "SendMessage", until lift is called.
func (s *Server) Inject(action string, fault Fault) (lift func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[action] = &fault
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.faults, action)
	}
}

// Requests counts the requests for an action so far.
func (s *Server) Requests(action string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[action]
}

// admit counts a request, and returns the fault that it meets, if any.
func (s *Server) admit(action string) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[action]++
	fault := s.faults[action]
	if fault == nil {
		return Fault{}
	}
	if fault.Times--; fault.Times == 0 {
		delete(s.faults, action)
	}
	return *fault
}

// refusal is an error in SQS's form.
type refusal struct {
	Code    string `json:"__type"`
	Message string `json:"message"`
}

func (r refusal) Error() string { return r.Code }

// ServeHTTP speaks SQS's JSON protocol, whose field names are those of the SDK's types.
func (s *Server) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	action := strings.TrimPrefix(request.Header.Get("X-Amz-Target"), "AmazonSQS.")
	fault := s.admit(action)
	var answer any
	var err error = refusal{fault.Code, fault.Message}
	if fault.Code == "" || fault.FirstEntry {
		answer, err = s.perform(action, request, fault.Code)
	}
	if fault.HangUp {
		panic(http.ErrAbortHandler)
	}
	writer.Header().Set("Content-Type", "application/x-amz-json-1.0")
	if err != nil {
		writer.WriteHeader(max(fault.Status, http.StatusBadRequest))
		refused, ok := errors.AsType[refusal](err)
		if !ok {
			refused = refusal{"SerializationException", err.Error()}
		}
		answer = refused
	}
	_ = json.NewEncoder(writer).Encode(answer) // The client has gone, or will say what it lacks.
}

func (s *Server) perform(action string, request *http.Request, firstEntryCode string) (any, error) {
	switch action {
	case "CreateQueue":
		return call(request, s.createQueue)
	case "GetQueueAttributes":
		return call(request, s.getQueueAttributes)
	case "ListDeadLetterSourceQueues":
		return call(request, s.listSources)
	case "SendMessage":
		return call(request, s.sendMessage)
	case "SendMessageBatch":
		return call(request, s.sendMessageBatch)
	case "ReceiveMessage":
		return call(request, func(input awssqs.ReceiveMessageInput) (*awssqs.ReceiveMessageOutput, error) {
			return s.receiveMessage(request.Context(), input)
		})
	case "DeleteMessageBatch":
		return call(request, func(input awssqs.DeleteMessageBatchInput) (batchResult, error) {
			return s.deleteMessageBatch(input, firstEntryCode)
		})
	case "ChangeMessageVisibilityBatch":
		return call(request, func(input awssqs.ChangeMessageVisibilityBatchInput) (batchResult, error) {
			return s.changeVisibilityBatch(input, firstEntryCode)
		})
	}
	return nil, refusal{"InvalidAction", "This fake lacks " + action}
}

func call[Input, Output any](request *http.Request, operation func(Input) (Output, error)) (any, error) {
	var input Input
	if err := json.NewDecoder(request.Body).Decode(&input); err != nil {
		return nil, err
	}
	return operation(input)
}

// NewClient returns a client of a local endpoint, this fake's or moto's, with made-up credentials.
func NewClient(endpoint string) *awssqs.Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	return awssqs.New(awssqs.Options{
		Region:       "us-east-1",
		BaseEndpoint: &endpoint,
		HTTPClient: smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
			// With the SDK's WriteTo in view, a quick answer is now and then cut short.
			request.Body = struct{ io.ReadCloser }{request.Body}
			return transport.RoundTrip(request)
		}),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
}
