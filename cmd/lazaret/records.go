package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

func (a *app) importFile() *cobra.Command {
	var source string
	cmd := a.remote("import FILE", "Take in failure records, as JSON or JSON Lines; - is standard input", cobra.ExactArgs(1),
		func(ctx context.Context, server *client.Client, args []string) (err error) {
			file := os.Stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return err
				}
				defer file.Close()
			}
			input, err := rewindable(file)
			if err != nil {
				return err
			}
			imported, err := server.Import(ctx, source, input)
			if err != nil {
				return fmt.Errorf("%s: %w", file.Name(), err)
			}
			return output(a, imported, writeImported)
		})
	cmd.Flags().Var(filled{&source}, "source", "the source that the dead letters belong to")
	_ = cmd.MarkFlagRequired("source")
	return cmd
}

// rewindable holds a pipe in memory, since an import reads its input twice.
func rewindable(file *os.File) (io.ReadSeeker, error) {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file, nil
	}
	all, err := io.ReadAll(file)
	return bytes.NewReader(all), err
}

func writeImported(to io.Writer, imported client.Imported) {
	fmt.Fprintf(to, "Imported %s: %s", words.Count(imported.Records, "record"), words.Count(imported.Results[lazaret.Opened], "new case"))
	for _, other := range []struct {
		count int
		what  string
	}{
		{imported.Results[lazaret.Duplicate], "already stored"},
		{imported.Results[lazaret.Occurrence], "added to open cases"},
		{imported.Results[lazaret.Returned] + imported.Results[lazaret.Reopened], "returned from a replay"},
	} {
		if other.count > 0 {
			fmt.Fprintf(to, ", %d %s", other.count, other.what)
		}
	}
	fmt.Fprintln(to, ".")
}

func (a *app) export() *cobra.Command {
	var filter lazaret.Filter
	cmd := a.remote("export [CASE...]", "Write cases with their whole messages as JSON Lines that import reads back", cobra.ArbitraryArgs,
		func(ctx context.Context, server *client.Client, args []string) error {
			if onTerminal() {
				return errors.New("an export holds whole messages, unencrypted; send it to a file: lazaret export > cases.jsonl")
			}
			filter.Cases = args
			erased := 0
			err := pages(0, func(page lazaret.Page) (lazaret.List[json.RawMessage], error) {
				return server.Export(ctx, filter, page)
			}, func(records []json.RawMessage) error {
				whole := slices.DeleteFunc(records, isErased)
				erased += len(records) - len(whole)
				return writeJSON(whole...)
			})
			if erased > 0 {
				fmt.Fprintf(os.Stderr, "Left out, as erased: %s.\n", words.Count(erased, "case"))
			}
			return err
		})
	addFilterFlags(cmd, &filter)
	return cmd
}

func isErased(line json.RawMessage) bool {
	var record struct{ Case lazaret.Case }
	return json.Unmarshal(line, &record) == nil && record.Case.Erased != ""
}
