// Command accuracy measures how well dead letters are grouped.
//
//	accuracy [-source NAME] FOLDER
//
// Each CSV file in the folder is a set, with the columns Content and EventId. Each line becomes the
// description of a dead letter, and counts as right if its group is exactly the lines of its EventId.
//
// With -source the lines go through the intake of the Lazaret at LAZARET_URL, where they stay as
// cases of that source. LAZARET_TOKEN must be allowed to report and to list cases.
package main

import (
	"context"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/triage"
)

// A grouper returns the group of each dead letter.
type grouper func(context.Context, []lazaret.DeadLetter) ([]string, error)

func main() {
	source := flag.String("source", "", "report to this source of the Lazaret at LAZARET_URL, rather than group in this process")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: accuracy [-source NAME] FOLDER")
		os.Exit(2)
	}
	group := groupDirectly
	if *source != "" {
		group = intake{client.New(os.Getenv("LAZARET_URL"), os.Getenv("LAZARET_TOKEN")), *source}.group
	}
	if err := measure(context.Background(), os.Stdout, flag.Arg(0), group); err != nil {
		fmt.Fprintln(os.Stderr, "accuracy:", err)
		os.Exit(1)
	}
}

func measure(ctx context.Context, out io.Writer, folder string, group grouper) error {
	paths, err := filepath.Glob(filepath.Join(folder, "*.csv"))
	if err != nil || len(paths) == 0 {
		return fmt.Errorf("no CSV files in %s", folder)
	}
	var sum float64
	for _, path := range paths {
		letters, labels, err := readSet(path)
		if err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		groups, err := group(ctx, letters)
		if err != nil {
			return fmt.Errorf("group %s: %w", path, err)
		}
		score := accuracy(labels, groups)
		sum += score
		if _, err := fmt.Fprintf(out, "%-16s %.3f\n", strings.TrimSuffix(filepath.Base(path), ".csv"), score); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(out, "%-16s %.3f\n", "mean", sum/float64(len(paths)))
	return err
}

func readSet(path string) (letters []lazaret.DeadLetter, labels []string, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		return nil, nil, err
	}
	if len(rows) < 2 || !slices.Contains(rows[0], "Content") || !slices.Contains(rows[0], "EventId") {
		return nil, nil, errors.New("want the columns Content and EventId, and at least one line")
	}
	content, label := slices.Index(rows[0], "Content"), slices.Index(rows[0], "EventId")
	for _, row := range rows[1:] {
		letters = append(letters, lazaret.DeadLetter{
			Message: lazaret.Message{Type: "LogLine", Body: []byte("{}")},
			Failure: lazaret.Failure{Reason: "failed", Description: row[content]},
		})
		labels = append(labels, row[label])
	}
	return letters, labels, nil
}

// accuracy is the share of lines whose group has the same members as their label.
func accuracy(labels, groups []string) float64 {
	inLabel, inGroup, inBoth := map[string]int{}, map[string]int{}, map[[2]string]int{}
	for i, label := range labels {
		inLabel[label]++
		inGroup[groups[i]]++
		inBoth[[2]string{label, groups[i]}]++
	}
	right := 0
	for pair, lines := range inBoth {
		// Neither can have fewer lines than the two share.
		if inLabel[pair[0]]+inGroup[pair[1]] == 2*lines {
			right += lines
		}
	}
	return float64(right) / float64(len(labels))
}

func groupDirectly(_ context.Context, letters []lazaret.DeadLetter) ([]string, error) {
	groups := make([]string, len(letters))
	for i, letter := range letters {
		groups[i] = triage.Group("accuracy", letter)
	}
	return groups, nil
}
