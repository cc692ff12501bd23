package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/present"
)

func (a *app) status() *cobra.Command {
	return a.remote("status", "Show what broke, what it costs, and what is being done", cobra.NoArgs, func(ctx context.Context, server *client.Client, _ []string) error {
		return show(a, present.Status)(server.Status(ctx))
	})
}

func (a *app) report() *cobra.Command {
	return a.remote("report GROUP|PLAN|CASE", "Write an incident's account as Markdown", cobra.ExactArgs(1), func(ctx context.Context, server *client.Client, args []string) error {
		return show(a, present.Account)(server.Account(ctx, args[0]))
	})
}

func (a *app) alerts() *cobra.Command {
	var (
		all   bool
		limit int
	)
	cmd := a.remote("alerts", "List the open alerts", cobra.NoArgs, func(ctx context.Context, server *client.Client, _ []string) error {
		return outputPages(a, limit, func(page lazaret.Page) (lazaret.List[lazaret.Alert], error) {
			return server.Alerts(ctx, all, page)
		}, present.Alerts, "There is no alert.")
	})
	cmd.Flags().BoolVar(&all, "all", false, "list the resolved ones too, newest first")
	addLimitFlag(cmd, &limit)
	return cmd
}

func (a *app) ack() *cobra.Command {
	return a.remote("ack ALERT", "Answer an alert, so that it does not escalate", cobra.ExactArgs(1), func(ctx context.Context, server *client.Client, args []string) error {
		return show(a, func(to io.Writer, alert lazaret.Alert) {
			fmt.Fprintf(to, "%s has alert %s. It closes once its cause has ended.\n", alert.AckedBy, alert.ID)
		})(server.Acknowledge(ctx, args[0]))
	})
}

func (a *app) audit() *cobra.Command {
	var (
		query lazaret.AuditQuery
		limit int
		asCSV bool
		check string
	)
	cmd := a.remote("audit [CASE|PLAN]", "Read a timeline from workflow history, or search what people decided", cobra.MaximumNArgs(1),
		func(ctx context.Context, server *client.Client, args []string) error {
			if asCSV {
				return a.exportAudit(ctx, server, query, args)
			}
			if check != "" {
				return a.checkAuditExport(ctx, server, check)
			}
			if len(args) == 0 {
				return outputPages(a, limit, func(page lazaret.Page) (lazaret.List[lazaret.AuditEntry], error) {
					return server.SearchAudit(ctx, query, page)
				}, present.Audit, "No proposal or decision matches.")
			}
			if query != (lazaret.AuditQuery{}) {
				return fmt.Errorf("the flags search all trails; leave them, or %s, out", args[0])
			}
			entries, err := server.Audit(ctx, args[0])
			if err != nil {
				return err
			}
			return outputList(a, entries, present.Audit, "The history is empty.")
		})
	cmd.Flags().Var(filled{&query.Person}, "person", "what this person proposed or decided")
	cmd.Flags().Var(filled{(*string)(&query.Route)}, "route", "on plans of this route")
	cmd.Flags().Var(filled{&query.Source}, "source", "on this source")
	cmd.Flags().Var(moment{&query.Since}, "since", "at or after this time")
	cmd.Flags().Var(moment{&query.Until}, "until", "before this time")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "export the trail, or with none named the statement of a period")
	cmd.Flags().Var(filled{&check}, "check", "check that this exported CSV file is unchanged")
	cmd.MarkFlagsMutuallyExclusive("csv", "check")
	addLimitFlag(cmd, &limit)
	return cmd
}
