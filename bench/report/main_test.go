package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRunsAreSummedUpByPackageBenchmarkAndUnit(t *testing.T) {
	t.Parallel()
	figures, err := read(strings.NewReader(`pkg: example.com/sqs
BenchmarkDrain-2 1 5 ns/op 30 msg/s 7 MB
pkg: example.com/kafka
BenchmarkDrain-2 1 9 ns/op 48 B/op
PASS
pkg: example.com/sqs
BenchmarkDrain-2 1 5 ns/op 10 msg/s 8 MB
BenchmarkDrain-2 1 5 ns/op 12 msg/s
`))
	require.NoError(t, err)
	require.Equal(t, []figure{
		{"sqs: Drain-2", "msg/s", 12, 10, 30, []float64{30, 10, 12}},
		{"sqs: Drain-2", "MB", 7.5, 7, 8, []float64{7, 8}},
		{"kafka: Drain-2", "ns/op", 9, 9, 9, []float64{9}},
		{"kafka: Drain-2", "B/op", 48, 48, 48, []float64{48}},
	}, figures)
}

func TestOutputWithNoResultIsRefused(t *testing.T) {
	t.Parallel()
	_, err := read(strings.NewReader("FAIL\n"))
	require.ErrorContains(t, err, "no benchmark result")
}
