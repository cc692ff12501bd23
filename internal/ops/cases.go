package ops

import (
	"context"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/mask"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// Cases returns a page of the cases that match, oldest first. With a jq test, a page can be short
// or empty and still have a next.
func (s Session) Cases(ctx context.Context, filter lazaret.Filter, page lazaret.Page) (out lazaret.List[lazaret.Case], _ error) {
	token, err := s.require(ctx, mayRead)
	if err != nil {
		return out, err
	}
	test, err := s.ops.checkFilter(ctx, token, &filter)
	if err != nil {
		return out, err
	}
	idOf := func(c store.Case) string { return c.ID }
	found, err := paged(page, idOf, func(limit int) ([]store.Case, error) { return s.ops.Store.Cases(ctx, filter, page.After, limit) })
	if err != nil {
		return out, err
	}
	rows, _, err := passing(ctx, s.ops.Store, test, found.Items, idOf)
	out.Items, out.Next = make([]lazaret.Case, len(rows)), found.Next
	for i, row := range rows {
		out.Items[i] = row.Case
	}
	return out, err
}

// Groups returns the groups of the cases that match.
func (s Session) Groups(ctx context.Context, filter lazaret.Filter) ([]lazaret.Group, error) {
	token, err := s.require(ctx, mayRead)
	if err != nil {
		return nil, err
	}
	if filter.Where != "" {
		return nil, invalid("groups are counted from the index, which has no bodies; use a jq test with cases, or with a dry run")
	}
	if _, err := s.ops.checkFilter(ctx, token, &filter); err != nil {
		return nil, err
	}
	return s.ops.Store.Groups(ctx, filter)
}

// Case returns a case with what the token may see of its evidence.
func (s Session) Case(ctx context.Context, name string, withBody bool) (detail lazaret.CaseDetail, _ error) {
	token, err := s.require(ctx, mayRead)
	if err != nil {
		return detail, err
	}
	denied := mayReadEvidence.check(token)
	if withBody && denied != nil {
		return detail, denied
	}
	c, err := s.ops.findCase(ctx, name)
	if err != nil {
		return detail, err
	}
	s.ops.startAhead(ctx, c)
	detail = lazaret.CaseDetail{Case: c.Case}
	if !c.State.Closed() {
		detail.SuggestedRoute = c.Class.SuggestedRoute()
	}
	if source, err := s.ops.Sources.Get(c.Source); err == nil {
		detail.Owner, detail.Capability = source.Owner, source.Capability
		if source.RespondWithin > 0 {
			detail.RespondBy = c.FirstSeen.Add(source.RespondWithin.Std())
		}
	}
	letter, err := s.ops.Store.Letter(ctx, c.ID)
	if err != nil {
		return detail, err
	}
	if detail.BodySize = len(letter.Message.Body); denied == nil {
		if letter.Message.Native = nil; !withBody {
			letter.Message.Body, letter.Record, letter.Envelope = nil, "", nil
		}
		detail.Evidence = &letter
	}
	if detail.Arrivals, err = s.ops.Store.Arrivals(ctx, c.ID); err != nil {
		return detail, err
	}
	detail.Notes, err = s.ops.Store.Notes(ctx, c.ID)
	maskTexts(&detail)
	return detail, err
}

func maskTexts(detail *lazaret.CaseDetail) {
	for i := range detail.Arrivals {
		f := &detail.Arrivals[i].Failure
		for _, text := range []*string{&f.Reason, &f.Description, &f.StackTrace, &f.BrokerDescription} {
			*text = mask.Text(*text)
		}
	}
	for i, note := range detail.Notes {
		detail.Notes[i].Text = mask.Text(note.Text)
	}
}

// startAhead starts the workflow of a case that an operator has touched. If Temporal is slow or
// away, the case is still shown, and keeps its place in the backlog.
func (o *Ops) startAhead(ctx context.Context, c store.Case) {
	started := make(chan struct{})
	go func() {
		defer close(started)
		_ = o.Relay.StartCase(context.WithoutCancel(ctx), c)
	}()
	_ = store.Change(started).Wait(ctx, patience/5)
}
