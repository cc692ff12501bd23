package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/starter"
)

// Retention is how long a namespace that Lazaret creates keeps the history of a closed workflow.
const Retention = 7 * 366 * 24 * time.Hour

// Dial connects to an outside Temporal, and prepares its namespace, which defaults to "lazaret".
func Dial(ctx context.Context, options client.Options) (client.Client, error) {
	options.Namespace = cmp.Or(options.Namespace, lazaret.Namespace)
	if options.Logger == nil {
		options.Logger = TemporalLogger(slog.Default())
	}
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("connect to Temporal at %s: %w", cmp.Or(options.HostPort, client.DefaultHostPort), err)
	}
	if err := Prepare(ctx, temporal, options.Namespace); err != nil {
		temporal.Close()
		return nil, err
	}
	return temporal, nil
}

// Prepare creates the namespace and Lazaret's search attributes where they are missing.
func Prepare(ctx context.Context, temporal client.Client, namespace string) error {
	_, err := temporal.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
	if missingNamespace(err) {
		_, err = temporal.WorkflowService().RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
			Namespace: namespace, WorkflowExecutionRetentionPeriod: durationpb.New(Retention),
		})
	}
	if err != nil {
		return fmt.Errorf("the Temporal namespace %q cannot be used: %w; create it with: temporal operator namespace create --namespace %[1]s", namespace, err)
	}
	// A new namespace takes a few seconds to reach every part of a cluster.
	for range 60 {
		if err = addSearchAttributes(ctx, temporal.OperatorService(), namespace); !missingNamespace(err) || store.Sleep(ctx, 500*time.Millisecond) != nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("the search attributes cannot be set up: %w; have them created with: temporal operator search-attribute create --namespace %s --name %s --type Keyword",
			err, namespace, strings.Join(starter.SearchAttributes(), " --type Keyword --name "))
	}
	return nil
}

func addSearchAttributes(ctx context.Context, operator operatorservice.OperatorServiceClient, namespace string) error {
	present, err := operator.ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: namespace})
	if err != nil {
		return err
	}
	missing := map[string]enums.IndexedValueType{}
	for _, name := range starter.SearchAttributes() {
		if _, ok := present.GetCustomAttributes()[name]; !ok {
			missing[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
		}
	}
	if len(missing) > 0 {
		_, err = operator.AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: missing})
	}
	return err
}

func missingNamespace(err error) bool {
	_, missing := errors.AsType[*serviceerror.NamespaceNotFound](err)
	return missing
}

// TemporalLogger passes on the warnings and errors of Temporal's client, and not its chatter.
func TemporalLogger(logger *slog.Logger) log.Logger { return troubleOnly{logger} }

type troubleOnly struct{ *slog.Logger }

func (troubleOnly) Debug(string, ...any) {}
func (troubleOnly) Info(string, ...any)  {}
