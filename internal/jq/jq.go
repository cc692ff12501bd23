// Package jq runs jq programs on JSON, within limits. Programs see no files and no environment.
package jq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/metrics"
	"time"
	"unicode/utf8"

	"github.com/itchyny/gojq"
)

// The limits of one run.
const (
	MaxTime        = 2 * time.Second
	MaxOutputBytes = 16 << 20
	maxHeapGrowth  = 512 << 20
)

// ErrNotJSON means that a program's input is not one JSON value.
var ErrNotJSON = errors.New("the body is not JSON")

// Program is a compiled program, safe for concurrent use.
type Program struct {
	code *gojq.Code
	// path holds the field names of a program that is nothing else, such as .order.id.
	path []string
}

// Compile returns nil for no text.
func Compile(text string) (*Program, error) {
	if text == "" {
		return nil, nil
	}
	query, err := gojq.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("jq: %w", err)
	}
	code, err := gojq.Compile(query)
	if err != nil {
		return nil, fmt.Errorf("jq: %w", err)
	}
	return &Program{code, pathOf(text)}, nil
}

// Value is a JSON value. Numbers keep their digits.
type Value struct{ value any }

// Parse reads one JSON value.
func Parse(text []byte) (v Value, err error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF"))))
	decoder.UseNumber()
	// The decoder would replace bytes that are not UTF-8, and a transform would publish the damage.
	if !utf8.Valid(text) || decoder.Decode(&v.value) != nil {
		return Value{}, ErrNotJSON
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Value{}, ErrNotJSON
	}
	return v, nil
}

// JSON returns the value in compact form, with the keys of objects sorted.
func (v Value) JSON() []byte {
	text, _ := gojq.Marshal(v.value) // It only fails on a type that jq cannot make.
	return text
}

// Text returns a string as it is, null as nothing, and any other value as JSON.
func (v Value) Text() string {
	if text, ok := v.value.(string); ok || v.value == nil {
		return text
	}
	return string(v.JSON())
}

// True is jq's truth: all but false and null.
func (v Value) True() bool { return v.value != nil && v.value != false }

// Integer returns the value if it is a whole number.
func (v Value) Integer() (int64, bool) {
	if _, isText := v.value.(string); isText {
		return 0, false
	}
	whole, err := json.Number(v.JSON()).Int64()
	return whole, err == nil
}

// Run returns at most that many of the program's results. Its errors can quote the input.
func (p *Program) Run(ctx context.Context, input Value, atMost int) (results []Value, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	const quick = 10 * time.Millisecond
	watch := time.AfterFunc(quick, func() { cancel(watchLimits(ctx)) })
	defer watch.Stop()

	for output := p.code.RunWithContext(ctx, input.value); len(results) < atMost; {
		result, more := output.Next()
		if !more {
			break
		}
		if err, failed := result.(error); failed {
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			return nil, fmt.Errorf("jq: %w", err)
		}
		results = append(results, Value{result})
	}
	return results, nil
}

// First returns the program's first result, or null if it has none, or fails, or is nil.
func (p *Program) First(ctx context.Context, input Value) Value {
	if p == nil {
		return Value{}
	}
	results, _ := p.Run(ctx, input, 1)
	return append(results, Value{})[0]
}

// Test reports whether the program's first result on a body is true.
func (p *Program) Test(ctx context.Context, body []byte) (bool, error) {
	input, err := ParseFor(body, p)
	if err != nil {
		return false, err
	}
	results, err := p.Run(ctx, input, 1)
	return len(results) == 1 && results[0].True(), err
}

// watchLimits returns when a run has passed a limit, or has ended. gojq counts no memory, so the
// growth of the heap stands in for it.
func watchLimits(ctx context.Context) error {
	heap := func() int64 {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	began, before := time.Now(), heap()
	for ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
		if time.Since(began) > MaxTime {
			return fmt.Errorf("the program ran for over %s", MaxTime)
		}
		if heap()-before > maxHeapGrowth {
			return fmt.Errorf("the program used over %d MiB of memory", maxHeapGrowth>>20)
		}
	}
	return nil
}
