package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/embedded"
	"github.com/lazaret-dlq/lazaret/worker"
)

// fromEnvironment is the value of --temporal that leaves the address to Temporal's variables and profiles.
const fromEnvironment = "env"

// temporalFlags choose the Temporal. Its variables alone never replace the embedded one: they are
// often set for another purpose.
type temporalFlags struct {
	worker.Outside
	listen string
	change bool
}

func (f *temporalFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "temporal-listen", "127.0.0.1:7233", "the loopback address of the embedded Temporal")
	flags.StringVar(&f.Address, "temporal", "", "use the outside Temporal at this `ADDRESS`, or with \"env\" the one that TEMPORAL_ADDRESS or the default profile names")
	flags.StringVar(&f.Profile, "temporal-profile", "", "use the outside Temporal of this `PROFILE` in temporal.toml")
	flags.StringVar(&f.Namespace, "namespace", "", "the namespace on the outside Temporal (default TEMPORAL_NAMESPACE, the profile's, or "+lazaret.Namespace+")")
	flags.BoolVar(&f.change, "change-temporal", false, "start although the store's workflows are on another Temporal, and leave their histories there")
}

// running is an engine that has started, with a sentence on its Temporal.
type running struct {
	*worker.Engine
	temporal string
	close    func() error
}

func (f temporalFlags) start(ctx context.Context, options worker.Options) (running, error) {
	// By default the SDK hashes this whole binary at each start, and keeps 10,000 workflows in memory.
	temporalworker.SetBinaryChecksum("lazaret-" + version())
	temporalworker.SetStickyWorkflowCacheSize(1000)
	spareTheCollector()

	options.ChangeTemporal = f.change
	switch {
	case f.Address != "" || f.Profile != "":
	case options.Database == "":
		return f.startEmbedded(ctx, options)
	case os.Getenv(worker.EnvTemporalAddress) == "":
		return running{}, errors.New("the nodes of a database share an outside Temporal; add --temporal, or set " + worker.EnvTemporalAddress)
	}
	return f.startOutside(ctx, options)
}

func (f temporalFlags) startEmbedded(ctx context.Context, options worker.Options) (running, error) {
	if f.Namespace != "" && f.Namespace != lazaret.Namespace {
		return running{}, errors.New("--namespace is for an outside Temporal; add --temporal")
	}
	node, err := embedded.Start(ctx, embedded.Options{Options: options, TemporalListen: f.listen})
	if err != nil {
		return running{}, err
	}
	where := "embedded, at " + node.TemporalAddress
	if named := os.Getenv(worker.EnvTemporalAddress); named != "" && named != node.TemporalAddress {
		where += fmt.Sprintf("  (%s is only used with --temporal %s)", worker.EnvTemporalAddress, fromEnvironment)
	}
	return running{node.Engine, where, node.Close}, nil
}

func (f temporalFlags) startOutside(ctx context.Context, options worker.Options) (running, error) {
	if f.Address == fromEnvironment {
		f.Address = ""
	}
	target, err := f.Options()
	if err != nil {
		return running{}, err
	}
	engine, err := worker.Open(ctx, options)
	if err != nil {
		return running{}, err
	}
	target.Logger = worker.TemporalLogger(options.Logger)
	connection, err := worker.Dial(ctx, target)
	if err != nil {
		return running{}, errors.Join(err, engine.Close())
	}
	closeAll := func() error {
		defer connection.Close()
		return engine.Close()
	}
	if err := engine.Start(connection); err != nil {
		return running{}, errors.Join(err, closeAll())
	}
	return running{engine, fmt.Sprintf("at %s, namespace %s", target.HostPort, target.Namespace), closeAll}, nil
}
