package sqs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/logging"
)

// idleConnections keeps a warm connection for every receiver and publisher.
const idleConnections = 96

// configureClient reads the environment and AWS's files. Credentials are fetched on first use.
func (q *queue) configureClient() error {
	shared, err := awsconfig.LoadDefaultConfig(context.Background(),
		awsconfig.WithRegion(cmp.Or(q.settings.Region, q.url.region())),
		awsconfig.WithDefaultRegion("us-east-1"),
		// The mode "auto" would ask the network where this machine is.
		awsconfig.WithDefaultsMode(aws.DefaultsModeStandard),
		awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return fmt.Errorf("load the AWS settings: %w", err)
	}
	q.client = awssqs.NewFromConfig(shared, func(options *awssqs.Options) {
		if q.settings.Endpoint != "" {
			options.BaseEndpoint = &q.settings.Endpoint
		} else if options.BaseEndpoint == nil && !q.url.isPublic() {
			options.BaseEndpoint = new(q.url.site)
		}
		// The SDK's transport has its proxy and CA settings, but no way to be closed.
		if buildable, ok := options.HTTPClient.(*awshttp.BuildableClient); ok {
			q.transport = buildable.GetTransport()
			q.transport.MaxIdleConnsPerHost = idleConnections
			options.HTTPClient = httpClient{q.transport}
		}
	})
	return nil
}

// httpClient follows no redirect, which could send a message twice.
type httpClient struct{ transport *http.Transport }

// Do hides the body's WriteTo. The SDK closes the body as soon as an answer begins, after which
// WriteTo fails, and net/http may then cut the connection under the rest of the answer.
func (c httpClient) Do(request *http.Request) (*http.Response, error) {
	request.Body = struct{ io.ReadCloser }{request.Body}
	return c.transport.RoundTrip(request)
}
