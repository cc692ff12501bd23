// Command report sums up several runs of Go benchmarks: the median and the range of each figure.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"golang.org/x/perf/benchfmt"
)

type figure struct {
	Benchmark string    `json:"benchmark"`
	Unit      string    `json:"unit"`
	Median    float64   `json:"median"`
	Min       float64   `json:"min"`
	Max       float64   `json:"max"`
	Runs      []float64 `json:"runs"`
}

func main() {
	jsonPath := flag.String("json", "", "also write the figures to this `file`")
	flag.Parse()
	if err := run(*jsonPath); err != nil {
		fmt.Fprintln(os.Stderr, "report:", err)
		os.Exit(1)
	}
}

func run(jsonPath string) error {
	figures, err := read(os.Stdin)
	if err != nil {
		return err
	}
	if err := tabulate(os.Stdout, figures); err != nil || jsonPath == "" {
		return err
	}
	text, err := json.MarshalIndent(figures, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(jsonPath, append(text, '\n'), 0o600)
}

// read keeps the figures in the order in which they first came.
func read(output io.Reader) (figures []figure, _ error) {
	reader := benchfmt.NewReader(output, "the benchmarks' output")
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			return nil, record
		case *benchfmt.Result:
			figures = add(figures, record)
		}
	}
	if len(figures) == 0 {
		return nil, cmp.Or(reader.Err(), errors.New("the input holds no benchmark result"))
	}
	for i, f := range figures {
		sorted, n := slices.Sorted(slices.Values(f.Runs)), len(f.Runs)
		figures[i].Min, figures[i].Median, figures[i].Max = sorted[0], (sorted[(n-1)/2]+sorted[n/2])/2, sorted[n-1]
	}
	return figures, reader.Err()
}

func add(figures []figure, result *benchfmt.Result) []figure {
	name := path.Base(result.GetConfig("pkg")) + ": " + result.Name.String()
	hasOwnFigures := slices.ContainsFunc(result.Values, func(v benchfmt.Value) bool { return !strings.HasSuffix(v.Unit, "/op") })
	for _, value := range result.Values {
		if value.OrigUnit != "" {
			value.Value, value.Unit = value.OrigValue, value.OrigUnit
		}
		// Beside a benchmark's own figures, this is only how long it took to run.
		if value.Unit == "ns/op" && hasOwnFigures {
			continue
		}
		at := slices.IndexFunc(figures, func(f figure) bool { return f.Benchmark == name && f.Unit == value.Unit })
		if at < 0 {
			at, figures = len(figures), append(figures, figure{Benchmark: name, Unit: value.Unit})
		}
		figures[at].Runs = append(figures[at].Runs, value.Value)
	}
	return figures
}

func tabulate(to io.Writer, figures []figure) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BENCHMARK\tFIGURE\tMEDIAN\tRANGE\tRUNS")
	for i, f := range figures {
		if i > 0 && f.Benchmark == figures[i-1].Benchmark {
			f.Benchmark = ""
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s to %s\t%d\n", f.Benchmark, f.Unit, short(f.Median), short(f.Min), short(f.Max), len(f.Runs))
	}
	return table.Flush()
}

func short(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
