package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/worker"
)

const defaultConfig = "lazaret.yaml"

type serveFlags struct {
	listen                      listenFlags
	temporal                    temporalFlags
	shutdownDelay               time.Duration
	config, logFormat, logLevel string
	database                    databaseFlag
	newAdminToken               bool
}

func (a *app) serve() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the engine, with Temporal embedded or on an outside one", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("shutdown-delay") && f.listen.local() {
				f.shutdownDelay = 0
			}
			return f.run(cmd.Context(), a.folder())
		},
	}
	flags := cmd.Flags()
	addConfigFlag(cmd, &f.config)
	f.listen.addTo(cmd)
	f.database.addTo(cmd)
	f.temporal.addTo(cmd)
	flags.DurationVar(&f.shutdownDelay, "shutdown-delay", balancerDelay, "how long to keep serving, unready, after a signal to stop; by default not at all on loopback with no proxy")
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
	engine, err := f.temporal.start(ctx, worker.Options{
		Config: settings, Adapters: adapters(), DataDir: string(dir), Database: f.database.url(), NewAdminToken: f.newAdminToken, Logger: logger,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.close()) }()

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
	greet(settings, dir, address, console, engine.temporal)
	return serveUntil(ctx, listener, engine.Engine, f.shutdownDelay, logger)
}

func greet(settings config.Config, dir datadir.Dir, address, console, temporal string) {
	var names []string
	for _, source := range settings.Sources {
		names = append(names, source.Name+" ("+cmp.Or(source.BrokerKind(), "push")+")")
	}
	token := dir.Path(datadir.AdminToken)
	if !dir.Has(datadir.AdminToken) {
		token = "none in this folder; --new-admin-token writes one"
	}
	fmt.Printf("Lazaret is ready at %s\n  console      %s\n  Temporal     %s\n  admin token  %s\n  sources      %s\n\nTry, in another terminal:\n",
		address, console, temporal, token, strings.Join(names, ", "))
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
