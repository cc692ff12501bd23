//go:build services

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/worker"
)

type countingInterceptor struct {
	interceptor.InterceptorBase
	activities atomic.Int32
}

func (c *countingInterceptor) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	c.activities.Add(1)
	return next
}

func TestAnAdoptedClientKeepsItsNamespaceCodecAndInterceptors(t *testing.T) {
	t.Parallel()
	ctx, counter := t.Context(), &countingInterceptor{}
	options := temporalclient.Options{
		HostPort: binary.StartTemporal(t, "--namespace", "shop"), Namespace: "shop", Interceptors: []interceptor.ClientInterceptor{counter},
		Logger:        worker.TemporalLogger(slog.New(slog.DiscardHandler)),
		DataConverter: converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true})),
	}
	own := dial(t, options)
	notJSON := options
	notJSON.DataConverter = converter.NewCompositeDataConverter(converter.NewProtoPayloadConverter())
	_, err := worker.Adopt(ctx, own, notJSON)
	require.ErrorContains(t, err, "must write JSON")
	temporal, err := worker.Adopt(ctx, own, options)
	require.NoError(t, err)

	// The verifier is in another namespace, and the hook in this one. Both have the codec.
	var done atomic.Bool
	for _, namespace := range []string{"shop", "default"} {
		team := temporalworker.New(dial(t, temporalclient.Options{HostPort: options.HostPort, Namespace: namespace, DataConverter: options.DataConverter}), "team", temporalworker.Options{})
		team.RegisterActivityWithOptions(func(context.Context, json.RawMessage) (lazaret.Answer, error) {
			if namespace == "shop" {
				done.Store(true)
			}
			return lazaret.Answer{Verdict: map[bool]lazaret.Verdict{false: lazaret.Absent, true: lazaret.Confirmed}[done.Load()]}, nil
		}, activity.RegisterOptions{Name: "Call"})
		require.NoError(t, team.Start())
		t.Cleanup(team.Stop)
	}
	engine, err := worker.Open(ctx, worker.Options{DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler), Config: config.Config{
		PublicURL: "http://lazaret.test", Sources: []config.Source{{
			Name: "orders", Verify: &config.Verifier{Temporal: &config.Temporal{Namespace: "default", TaskQueue: "team", Activity: "Call"}},
			Hooks: config.Hooks{Repair: &config.Hook{Temporal: &config.Temporal{Namespace: "shop", TaskQueue: "team", Activity: "Call"}}},
		}},
	}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	require.ErrorContains(t, engine.Start(worker.Temporal{Client: own}), "worker.Adopt")
	require.NoError(t, engine.Start(temporal))
	token, err := engine.AdminToken()
	require.NoError(t, err)
	admin := engine.As(token)

	receipts, err := engine.Starter().Report(ctx, "orders", lazaret.DeadLetter{Message: lazaret.Message{Body: []byte(`{}`)}})
	require.NoError(t, err)
	recoverAlone(t, admin, "orders", lazaret.Repair, receipts[0].CaseID)

	trail, err := admin.Audit(ctx, receipts[0].CaseID)
	require.NoError(t, err)
	require.Regexp(t, `(?s)proposed to repair.*says absent.*says confirmed`, fmt.Sprint(trail))
	require.Positive(t, counter.activities.Load())
	stored := histories(t, own, "", 3)
	require.Contains(t, stored, "binary/zlib")
	require.NotContains(t, stored, "says absent")
}
