package embedded

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"strings"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/common/api"
	"go.temporal.io/server/common/authorization"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/worker"
)

// gate guards the server's frontend. The engine may do anything. A Lazaret token may read, and its
// signals go to the same operation as `lazaret approve`, never straight to a workflow.
type gate struct {
	engine *worker.Engine
	// engineKey lives only in this process's memory.
	engineKey string
}

func newGate(engine *worker.Engine) *gate { return &gate{engine, rand.Text()} }

// caller is who made a request.
type caller struct {
	isEngine bool
	token    string
}

// AuthInfoRequired has GetClaims called for a request with no key, too.
func (*gate) AuthInfoRequired() bool { return false }

func (g *gate) GetClaims(info *authorization.AuthInfo) (*authorization.Claims, error) {
	key := strings.TrimSpace(strings.TrimPrefix(info.AuthToken, "Bearer "))
	return &authorization.Claims{Extensions: caller{subtle.ConstantTimeCompare([]byte(key), []byte(g.engineKey)) == 1, key}}, nil
}

// Authorize leaves the workflow and operator services to intercept, which can say why it refuses.
func (*gate) Authorize(_ context.Context, claims *authorization.Claims, target *authorization.CallTarget) (authorization.Result, error) {
	if callerOf(claims).isEngine || authorization.IsHealthCheckAPI(target.APIName) ||
		strings.HasPrefix(target.APIName, api.WorkflowServicePrefix) || strings.HasPrefix(target.APIName, api.OperatorServicePrefix) {
		return authorization.Result{Decision: authorization.DecisionAllow}, nil
	}
	return authorization.Result{Decision: authorization.DecisionDeny}, nil
}

func callerOf(claims *authorization.Claims) (c caller) {
	if claims != nil {
		c, _ = claims.Extensions.(caller)
	}
	return c
}

func (g *gate) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	claims, _ := ctx.Value(authorization.MappedClaims).(*authorization.Claims)
	who := callerOf(claims)
	if who.isEngine || authorization.IsHealthCheckAPI(info.FullMethod) {
		return next(ctx, request)
	}
	if g.engine == nil {
		return nil, serviceerror.NewPermissionDenied("this Temporal is running only to be moved", "")
	}
	session := g.engine.As(who.token)
	token, err := session.Reader(ctx)
	if errors.Is(err, lazaret.ErrUnauthenticated) {
		return nil, serviceerror.NewPermissionDenied(err.Error()+". Give it as the API key: --api-key TOKEN --tls=false", "")
	} else if err != nil {
		return nil, refusal(err)
	}
	if signal, ok := request.(*workflowservice.SignalWorkflowExecutionRequest); ok {
		return &workflowservice.SignalWorkflowExecutionResponse{}, refusal(decide(ctx, session, signal))
	}
	if api.GetMethodMetadata(info.FullMethod).Access != api.AccessReadOnly {
		return nil, serviceerror.NewPermissionDenied("a Lazaret token can read workflows and signal them, and cannot call "+api.MethodName(info.FullMethod), "")
	}
	if token.Limited() {
		message, _ := request.(proto.Message)
		if err := keepWithin(ctx, session, token.Reach, message); err != nil {
			return nil, refusal(err)
		}
	}
	return next(ctx, request)
}

func decide(ctx context.Context, session worker.Session, signal *workflowservice.SignalWorkflowExecutionRequest) error {
	var input []byte
	for _, payload := range signal.GetInput().GetPayloads() {
		input = append(input, payload.GetData()...)
	}
	request, err := signals.Parse(signal.GetWorkflowExecution().GetWorkflowId(), signal.GetSignalName(), input)
	if err == nil {
		_, err = session.Decide(ctx, request)
	}
	return err
}

// refusal picks a status that Temporal's clients show, and do not retry.
func refusal(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, lazaret.ErrForbidden), errors.Is(err, lazaret.ErrUnauthenticated):
		return serviceerror.NewPermissionDenied(err.Error(), "")
	case errors.Is(err, lazaret.ErrNotFound):
		return serviceerror.NewNotFound(err.Error())
	case errors.Is(err, lazaret.ErrConflict):
		return serviceerror.NewFailedPrecondition(err.Error())
	case errors.Is(err, lazaret.ErrInvalid), errors.Is(err, lazaret.ErrTooLarge):
		return serviceerror.NewInvalidArgument(err.Error())
	}
	return serviceerror.NewUnavailable(err.Error())
}
