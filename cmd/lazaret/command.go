package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
)

// remote returns a command that talks to the server.
func (a *app) remote(use, short string, args cobra.PositionalArgs, run func(context.Context, *client.Client, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, given []string) error {
			if err := args(cmd, given); err != nil {
				return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, given []string) error {
			server, err := a.connect()
			if err != nil {
				return err
			}
			return run(cmd.Context(), server, given)
		},
	}
}

func writeJSON[T any](items ...T) error {
	out := bufio.NewWriter(os.Stdout)
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	for _, item := range items {
		if err := lines.Encode(item); err != nil {
			return err
		}
	}
	return out.Flush()
}

// output prints one thing as JSON, or for people.
func output[T any](a *app, item T, forPeople func(io.Writer, T)) error {
	if a.json {
		return writeJSON(item)
	}
	out := bufio.NewWriter(os.Stdout)
	forPeople(out, item)
	return out.Flush()
}

// show is output for the result of a call that may have failed.
func show[T any](a *app, forPeople func(io.Writer, T)) func(T, error) error {
	return func(item T, err error) error {
		if err != nil {
			return err
		}
		return output(a, item, forPeople)
	}
}

// outputList prints a list, or to people what to do about an empty one.
func outputList[T any](a *app, items []T, forPeople func(io.Writer, []T), empty string) error {
	switch {
	case a.json:
		return writeJSON(items...)
	case len(items) == 0:
		fmt.Fprintln(os.Stderr, empty)
		return nil
	}
	return output(a, items, forPeople)
}

// pages passes on up to limit items a page at a time, or all of them for a limit of 0.
func pages[T any](limit int, fetch func(lazaret.Page) (lazaret.List[T], error), take func([]T) error) error {
	if limit < 0 {
		return fmt.Errorf("--limit %d is negative; 0 means all", limit)
	}
	page := lazaret.Page{Limit: lazaret.MaxPage}
	for taken := 0; ; {
		if limit > 0 && page.After == "" {
			page.Limit = min(page.Limit, limit)
		} else {
			page.Limit = lazaret.MaxPage
		}
		list, err := fetch(page)
		if err != nil {
			return err
		}
		more := list.Next != ""
		if limit > 0 && taken+len(list.Items) > limit {
			list.Items, more = list.Items[:limit-taken], true
		}
		if err := take(list.Items); err != nil || !more {
			return err
		}
		if taken += len(list.Items); limit > 0 && taken == limit {
			fmt.Fprintf(os.Stderr, "Stopped at %d; --limit 0 lists all.\n", limit)
			return nil
		}
		page.After = list.Next
	}
}

// outputPages prints a long list as it comes.
func outputPages[T any](a *app, limit int, fetch func(lazaret.Page) (lazaret.List[T], error), forPeople func(io.Writer, []T), empty string) error {
	printed := false
	err := pages(limit, fetch, func(items []T) error {
		if len(items) == 0 {
			return nil
		}
		printed = true
		return outputList(a, items, forPeople, empty)
	})
	if err == nil && !printed {
		return outputList(a, nil, forPeople, empty)
	}
	return err
}
