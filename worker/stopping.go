package worker

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
)

// handOver ends a stopping node's long activities at once, for another node to take up, and lets
// its local ones finish, which are brief and hold up their workflow task.
type handOver struct {
	interceptor.WorkerInterceptorBase
	running context.Context
}

func (h *handOver) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &handedOver{interceptor.ActivityInboundInterceptorBase{Next: next}, h.running}
}

type handedOver struct {
	interceptor.ActivityInboundInterceptorBase
	running context.Context
}

// errStopped is retried, unlike a cancellation, which a local activity would fail of for good.
var errStopped = errors.New("the node is stopping")

func (h *handedOver) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if !activity.GetInfo(ctx).IsLocalActivity {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(h.running, cancel)()
	}
	result, err := h.Next.ExecuteActivity(ctx, in)
	if errors.Is(err, context.Canceled) && h.running.Err() != nil {
		err = errStopped
	}
	return result, err
}
