package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	temporalclient "go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/embedded"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/worker"
)

const defaultConfig = "lazaret.yaml"

type serveFlags struct {
	listen                                      listenFlags
	config, temporalListen, temporal, namespace string
	logFormat, logLevel                         string
	database                                    databaseFlag
	newAdminToken                               bool
}

func (a *app) serve() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the engine, with Temporal embedded", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.run(cmd.Context(), a.folder())
		},
	}
	flags := cmd.Flags()
	addConfigFlag(cmd, &f.config)
	f.listen.addTo(cmd)
	f.database.addTo(cmd)
	flags.StringVar(&f.temporalListen, "temporal-listen", "127.0.0.1:7233", "the loopback address of the embedded Temporal")
	flags.StringVar(&f.temporal, "temporal", "", "the `ADDRESS` of an outside Temporal to use instead")
	flags.StringVar(&f.namespace, "namespace", lazaret.Namespace, "the namespace on the outside Temporal")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.BoolVar(&f.newAdminToken, "new-admin-token", false, "write a fresh admin token to the data folder")
	return cmd
}

func addConfigFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "config", "", "the settings `FILE` (default "+defaultConfig+", if there is one)")
}

func loadConfig(path string) (config.Config, error) {
	settings, err := config.Load(cmp.Or(path, defaultConfig))
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		return config.Config{}.Complete()
	}
	return settings, err
}

func (f serveFlags) run(ctx context.Context, dir datadir.Dir) (err error) {
	settings, err := loadConfig(f.config)
	if err != nil {
		return err
	}
	security, err := f.listen.security()
	if err != nil {
		return err
	}
	logger, err := newLogger(f.logFormat, f.logLevel)
	if err != nil {
		return err
	}
	flushSpans, err := startTracing(ctx)
	if err != nil {
		return err
	}
	defer flushSpans()
	firstStart := !dir.Has(datadir.Store) && !dir.Has(datadir.InDatabase) || f.newAdminToken
	engine, temporal, closeEngine, err := f.start(ctx, worker.Options{
		Config: settings, Adapters: adapters(), DataDir: string(dir), Database: f.database.url(), NewAdminToken: f.newAdminToken, Logger: logger,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeEngine()) }()

	listener, address, err := f.listen.open(security)
	if err != nil {
		return err
	}
	defer listener.Close()
	withdraw, err := announce(dir, address)
	if err != nil {
		return err
	}
	defer withdraw()
	console := address
	if token, err := engine.AdminToken(); firstStart && err == nil {
		console += engine.SignInPath(token) + "  (signs you in once, within an hour)"
	}
	greet(settings, dir, address, console, temporal)
	return serveUntil(ctx, listener, engine.Handler())
}

// start returns a running engine, and a sentence on its Temporal.
func (f serveFlags) start(ctx context.Context, options worker.Options) (_ *worker.Engine, temporal string, closeAll func() error, _ error) {
	// By default the SDK hashes this whole binary at each start, and keeps 10,000 workflows in memory.
	temporalworker.SetBinaryChecksum("lazaret-" + version())
	temporalworker.SetStickyWorkflowCacheSize(1000)
	spareTheCollector()

	if f.temporal == "" {
		if f.namespace != lazaret.Namespace {
			return nil, "", nil, errors.New("--namespace is for an outside Temporal; add --temporal")
		}
		if options.Database != "" {
			return nil, "", nil, errors.New("the nodes of a database share an outside Temporal; add --temporal")
		}
		node, err := embedded.Start(ctx, embedded.Options{Options: options, TemporalListen: f.temporalListen})
		if err != nil {
			return nil, "", nil, err
		}
		return node.Engine, "embedded, at " + node.TemporalAddress, node.Close, nil
	}
	engine, err := worker.Open(ctx, options)
	if err != nil {
		return nil, "", nil, err
	}
	connection, err := worker.Dial(ctx, temporalclient.Options{HostPort: f.temporal, Namespace: f.namespace, Logger: worker.TemporalLogger(options.Logger)})
	if err != nil {
		return nil, "", nil, errors.Join(err, engine.Close())
	}
	closeAll = func() error {
		defer connection.Close()
		return engine.Close()
	}
	if err := engine.Start(connection); err != nil {
		return nil, "", nil, errors.Join(err, closeAll())
	}
	return engine, "at " + f.temporal, closeAll, nil
}

func serveUntil(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // A request that outlasts the grace is cut off, and its sender tries again.
	return server.Close()
}

func greet(settings config.Config, dir datadir.Dir, address, console, temporal string) {
	var names []string
	for _, source := range settings.Sources {
		names = append(names, source.Name+" ("+cmp.Or(source.BrokerKind(), "push")+")")
	}
	fmt.Printf("Lazaret is ready at %s\n  console      %s\n  Temporal     %s\n  admin token  %s\n  sources      %s\n\nTry, in another terminal:\n",
		address, console, temporal, dir.Path(datadir.AdminToken), strings.Join(names, ", "))
	if first := settings.Sources[0]; first.Name == config.DefaultSource && first.BrokerKind() == "" {
		fmt.Printf(`  echo '{"failed_message": {"message_id": "m-1", "payload": {"order_id": 1}}, "failure": {"reason": "timeout"}}' | lazaret import - --source default
  lazaret cases
  lazaret audit m-1
  lazaret init      # writes a %s, to connect a broker and a verifier
`, defaultConfig)
		return
	}
	fmt.Print("  lazaret status\n  lazaret groups\n  lazaret token create NAME --role operator\n")
}
