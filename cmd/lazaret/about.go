package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/api"
)

// release is set by `make dist`. Other builds have the version that Go stamps.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, info.Main.Version, "(devel)")
	}
	return cmp.Or(release, "(devel)")
}

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return output(a, build{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}, func(to io.Writer, b build) {
				fmt.Fprintln(to, "lazaret", b.Version, b.Go, b.Platform)
			})
		},
	}
}

func (a *app) openAPI() *cobra.Command {
	return &cobra.Command{
		Use: "openapi", Short: "Print the OpenAPI document of the HTTP API; it needs no server", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return writeJSON(api.Description()) },
	}
}

// ready is the health check of an image that has no other program.
func (a *app) ready() *cobra.Command {
	return &cobra.Command{
		Use: "ready", Short: "Fail unless the server is ready; it needs no token", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			address := os.Getenv("LAZARET_URL")
			if address == "" {
				local := a.localServers()
				if len(local) != 1 {
					return errors.New("no single server is running here; name one with --data or LAZARET_URL")
				}
				address = local[0].address
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Second)
			defer cancel()
			return client.New(address, "").Ready(ctx)
		},
	}
}
