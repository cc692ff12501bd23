package embedded

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"go.temporal.io/sdk/client"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/worker"
)

// Move is worker.Move for a data folder that may have an embedded Temporal.
func Move(ctx context.Context, options worker.MoveOptions) (lazaret.Moved, error) {
	options.DataDir = cmp.Or(options.DataDir, datadir.Default)
	if err := checkVersions(ctx, datadir.Dir(options.DataDir)); err != nil {
		return lazaret.Moved{}, err
	}
	options.StartEmbedded = func(ctx context.Context) (client.Client, func() error, error) {
		n := &Node{}
		if err := n.startTemporal(ctx, Options{Options: worker.Options{DataDir: options.DataDir, Logger: slog.Default()}}); err != nil {
			return nil, nil, errors.Join(err, n.stopTemporal())
		}
		return n.client, n.stopTemporal, nil
	}
	return worker.Move(ctx, options)
}
