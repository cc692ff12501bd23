package ops

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/jq"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

const (
	sampleSize = 50
	// sampleTime bounds how long a slow verifier or program can hold up a proposal.
	sampleTime   = 5 * time.Second
	sampleAtOnce = 8
	maxDiffBytes = 1 << 20
)

// sampled is what one case's verifier and hooks would be told, or why a rewrite fails on it.
type sampled struct {
	call    lazaret.Call
	problem error
}

func (o *Ops) sampleOf(ctx context.Context, source *sources.Source, terms lazaret.Terms, editedBody []byte, caseID string) (s sampled, _ error) {
	c, err := o.Store.Case(ctx, caseID)
	if err != nil {
		return s, err
	}
	letter, err := o.Store.Letter(ctx, caseID)
	if err != nil {
		return s, err
	}
	s.call, s.problem = source.Call(ctx, sources.Subject{Case: c.Case, Letter: letter, Terms: terms, Attempt: c.Attempts + 1, EditedBody: editedBody})
	return s, nil
}

// takeSample picks cases from all over the selection.
func (o *Ops) takeSample(ctx context.Context, d *draft) error {
	size, began := min(sampleSize, len(d.members)), time.Now()
	for i := len(d.sample); i < size && time.Since(began) < sampleTime; i++ {
		// The added i keeps a pattern with a short period, such as every other case, from hiding.
		stride := len(d.members) / size
		s, err := o.sampleOf(ctx, d.source, d.terms, d.editedBody, d.members[i*len(d.members)/size+i%stride].ID)
		if err != nil {
			return err
		}
		d.sample = append(d.sample, s)
	}
	return nil
}

// tryRewrite runs a rewrite on the sample, and refuses one that works on none of it.
func (o *Ops) tryRewrite(ctx context.Context, d *draft) error {
	if err := o.takeSample(ctx, d); err != nil {
		return err
	}
	var failed []sampled
	for _, s := range d.sample {
		if s.problem != nil {
			failed = append(failed, s)
		} else if d.diff == "" {
			d.diff = diff(s.call, *d.terms.Rewrite)
		}
	}
	if len(failed) == len(d.sample) {
		return invalid("the new message cannot be made for %s: %v", failed[0].call.CaseID, failed[0].problem)
	}
	if len(failed) > 0 {
		d.warn(true, lazaret.HazardRewrite, "the new message cannot be made for %d of %d sampled cases, such as %s; each such case counts as a failure",
			len(failed), len(d.sample), failed[0].call.CaseID)
	}
	return nil
}

func (d *draft) askSample(ctx context.Context) (asked int, verdicts map[lazaret.Verdict]int) {
	ctx, cancel := context.WithTimeout(ctx, sampleTime)
	defer cancel()
	var (
		mu        sync.Mutex
		questions errgroup.Group
	)
	verdicts = map[lazaret.Verdict]int{}
	questions.SetLimit(sampleAtOnce)
	for _, s := range d.sample {
		questions.Go(func() error {
			if s.problem == nil && ctx.Err() == nil {
				verdict := d.source.Ask(ctx, s.call).Verdict
				mu.Lock()
				defer mu.Unlock()
				asked++
				verdicts[verdict]++
			}
			return nil
		})
	}
	_ = questions.Wait()
	return asked, verdicts
}

func (o *Ops) planDiff(ctx context.Context, token lazaret.Token, source *sources.Source, plan store.Plan) (string, error) {
	caseID, err := o.Store.FirstMember(ctx, plan.ID)
	if err != nil || caseID == "" {
		return "", err
	}
	if err := o.reveal(ctx, token, "saw the diff of plan "+plan.ID, lazaret.Case{ID: caseID, Source: plan.Source}); err != nil {
		return "", err
	}
	edited, err := o.Store.Text(ctx, plan.BodyRef)
	if err != nil {
		return "", err
	}
	s, err := o.sampleOf(ctx, source, plan.Terms, []byte(edited), caseID)
	if err != nil || s.problem != nil {
		return fmt.Sprintf("the new message cannot be made for %s: %v\n", caseID, s.problem), err
	}
	return diff(s.call, *plan.Rewrite), nil
}

func diff(call lazaret.Call, rewrite lazaret.Rewrite) string {
	before, after := call.Message.Body, call.Published.Body
	if max(len(before), len(after)) > maxDiffBytes {
		return fmt.Sprintf("the body of %s goes from %d to %d bytes, which is too large to show\n", call.CaseID, len(before), len(after))
	}
	if parsed, err := jq.Parse(before); err == nil && rewrite.JQ != "" {
		before = parsed.JSON() // jq sorts keys, which is no change worth showing.
	}
	render := func(body []byte) string {
		var indented bytes.Buffer
		switch {
		case !utf8.Valid(before) || !utf8.Valid(after):
			return hex.Dump(body)
		case json.Valid(before) && json.Valid(after) && json.Indent(&indented, bytes.TrimSpace(body), "", "  ") == nil:
			return indented.String() + "\n"
		}
		return string(body)
	}
	if text := udiff.Unified(call.CaseID, call.Published.ID, render(before), render(after)); text != "" {
		return text
	}
	return "the body of " + call.CaseID + " has the same content afterwards\n"
}
