package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/present"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

func (a *app) erase() *cobra.Command {
	p, dryRun := lazaret.Proposal{Route: lazaret.Discard, Erase: true}, false
	cmd := a.remote("erase [CASE...]", "Propose a plan that discards cases and destroys their evidence", cobra.ArbitraryArgs,
		func(ctx context.Context, server *client.Client, args []string) error {
			if p.Select.Cases = args; dryRun {
				return show(a, present.DryRun)(server.DryRun(ctx, p))
			}
			return show(a, present.Plan)(server.Propose(ctx, p))
		})
	cmd.Example = `  lazaret erase --business-key customer-17 --because "the customer asked" --evidence "ticket 9120"`
	flags := cmd.Flags()
	flags.Var(filled{&p.Select.BusinessKey}, "business-key", "every case with this business key, open or closed")
	flags.Var(filled{&p.Select.Source}, "source", "on this source")
	flags.StringVar(&p.Sentence.Because, "because", "", "why; it stays for good, so keep personal data out")
	flags.StringVar(&p.Evidence, "evidence", "", "what supports it; it stays too")
	flags.BoolVar(&dryRun, "dry-run", false, "show what would happen, and change nothing")
	return cmd
}

func (a *app) hold() *cobra.Command {
	var request lazaret.HoldRequest
	cmd := a.remote("hold CASE...", "Put cases under legal hold, which blocks their erasure", cobra.MinimumNArgs(1),
		func(ctx context.Context, server *client.Client, args []string) error {
			request.Cases = args
			cases, err := server.Hold(ctx, request)
			if err != nil {
				return err
			}
			return outputList(a, cases, func(to io.Writer, cases []lazaret.Case) {
				if request.Lift {
					fmt.Fprintf(to, "Lifted the hold on %s. Any erasure that is due follows at once.\n", words.Count(len(cases), "case"))
				} else {
					fmt.Fprintf(to, "Put %s under legal hold.\n", words.Count(len(cases), "case"))
				}
			}, noCases)
		})
	cmd.Flags().StringVar(&request.Because, "because", "", "why")
	cmd.Flags().BoolVar(&request.Lift, "lift", false, "lift the hold instead; it takes an admin")
	return cmd
}
