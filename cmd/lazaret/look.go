package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/present"
	"github.com/lazaret-dlq/lazaret/internal/record"
)

const noCases = "No case matches. `lazaret sources` shows where dead letters are taken from."

func onTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }

func addLimitFlag(cmd *cobra.Command, limit *int) {
	cmd.Flags().IntVar(limit, "limit", 100, "list at most this many; 0 is all")
}

func (a *app) cases() *cobra.Command {
	var (
		filter lazaret.Filter
		limit  int
	)
	cmd := a.remote("cases", "List cases, oldest first", cobra.NoArgs, func(ctx context.Context, server *client.Client, _ []string) error {
		return outputPages(a, limit, func(page lazaret.Page) (lazaret.List[lazaret.Case], error) {
			return server.Cases(ctx, filter, page)
		}, present.Cases, noCases)
	})
	addFilterFlags(cmd, &filter)
	addLimitFlag(cmd, &limit)
	return cmd
}

func (a *app) groups() *cobra.Command {
	var (
		filter lazaret.Filter
		by     lazaret.Field
		limit  int
	)
	cmd := a.remote("groups", "List causes, the one with the most open cases first", cobra.NoArgs, func(ctx context.Context, server *client.Client, _ []string) error {
		table := present.Groups
		if by != "group" {
			table = present.CountsBy(by)
		}
		return outputPages(a, limit, func(page lazaret.Page) (lazaret.List[lazaret.Group], error) {
			return server.Groups(ctx, filter, by, page)
		}, table, noCases)
	})
	cmd.Flags().StringVar((*string)(&by), "by", "group", fmt.Sprintf("count by one of %v", lazaret.Fields()))
	addFilterFlags(cmd, &filter)
	addLimitFlag(cmd, &limit)
	return cmd
}

func (a *app) showOne() *cobra.Command {
	var withBody bool
	cmd := a.remote("show CASE|GROUP", "Show a case and its evidence, or a cause and its history", cobra.ExactArgs(1), func(ctx context.Context, server *client.Client, args []string) error {
		if lazaret.IsGroupID(args[0]) && !withBody {
			return show(a, present.Group)(server.Group(ctx, args[0]))
		}
		detail, err := server.Case(ctx, args[0], withBody)
		switch {
		case err != nil:
			return err
		case !withBody:
			return output(a, detail, present.Case)
		case a.json:
			return writeJSON(struct {
				lazaret.CaseDetail
				Payload json.RawMessage `json:"payload"`
			}{detail, record.ReadableMessage(detail.Evidence.Message).Payload})
		case onTerminal():
			_, err = fmt.Println(present.Safe(string(detail.Evidence.Message.Body)))
		default:
			_, err = os.Stdout.Write(detail.Evidence.Message.Body)
		}
		return err
	})
	cmd.Flags().BoolVar(&withBody, "body", false, "print the body alone; into a file or a pipe, its exact bytes")
	return cmd
}

func (a *app) sources() *cobra.Command {
	return a.remote("sources", "Show each source's health", cobra.NoArgs, func(ctx context.Context, server *client.Client, _ []string) error {
		sources, err := server.Sources(ctx)
		if err != nil {
			return err
		}
		return outputList(a, sources, present.Sources, "There is no source.")
	})
}
