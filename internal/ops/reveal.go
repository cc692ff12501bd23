package ops

import (
	"context"
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/mask"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

var mayReveal = permission{"read bodies and headers unmasked", operators}

// checkReveal refuses a token that may not see the whole bodies of that source, or with none, of all that it reaches.
func (o *Ops) checkReveal(token lazaret.Token, sourceName string) error {
	if err := mayReveal.check(token); err != nil {
		return err
	}
	if _, gone := o.Sources.Get(sourceName); sourceName != "" && gone != nil && token.Role != lazaret.RoleAdmin {
		return lazaret.Refuse(lazaret.ErrForbidden, "source %s is not in the settings, which say who may see its bodies; until it is, only an admin may", sourceName)
	}
	for _, source := range o.Sources.All() {
		team := strings.ToLower(source.Privacy.RevealTo)
		if (sourceName == "" && token.Reach.Has(source.Name) || sourceName == source.Name) && team != "" && !slices.Contains(token.Teams, team) {
			return lazaret.Refuse(lazaret.ErrForbidden, "only the team %s may see whole bodies of source %s, and %s's token is not in it", team, source.Name, token.Person)
		}
	}
	return nil
}

// reveal comes before any whole body is shown. A look that cannot be recorded is refused.
func (o *Ops) reveal(ctx context.Context, token lazaret.Token, did string, cases ...lazaret.Case) error {
	events := make([]store.Event, len(cases))
	for i, c := range cases {
		if err := o.checkReveal(token, c.Source); err != nil {
			return err
		}
		events[i] = store.Event{Step: lazaret.StepRevealed, Person: token.Person, Source: c.Source, CaseID: c.ID, Summary: token.Person + " " + did}
	}
	return o.Store.RecordEvents(ctx, events...)
}

// revealToProgram is reveal for a program that reads many bodies, and whose results tell of them.
func (o *Ops) revealToProgram(ctx context.Context, token lazaret.Token, source, did string) error {
	if err := o.checkReveal(token, source); err != nil {
		return err
	}
	// The program is left out: it may name a person, and belongs to no case that it could be erased with.
	return o.Store.RecordEvents(ctx, store.Event{Step: lazaret.StepRevealed, Person: token.Person, Source: source, Summary: token.Person + " " + did})
}

// addEvidence adds the first arrival, whole or masked, and masks the failures' texts.
func (o *Ops) addEvidence(ctx context.Context, token lazaret.Token, detail *lazaret.CaseDetail, withBody bool) error {
	if detail.Erased != "" && !withBody {
		return nil
	}
	letter, err := o.Store.Letter(ctx, detail.ID)
	if err != nil {
		return err
	}
	source, gone := o.Sources.Get(detail.Source)
	view := source.Masked(ctx, letter.Message)
	detail.BodySize, detail.MaskedBody, letter.Message.Native = len(letter.Message.Body), view.Body(), nil
	detail.Findings = view.Text(detail.Findings)
	for i := range detail.Arrivals {
		maskFailure(&detail.Arrivals[i].Failure, view.Text)
	}
	if withBody {
		detail.Evidence = &letter
		return o.reveal(ctx, token, "saw the whole message", detail.Case)
	}
	if mayReadEvidence.check(token) == nil {
		letter.Message.Body, letter.Message.Headers, letter.Record, letter.Envelope = nil, view.Headers, "", nil
		if gone != nil {
			letter.Message.Headers = nil // Which of them to mask is unknown.
		}
		maskFailure(&letter.Failure, view.Text)
		detail.Evidence = &letter
	}
	return nil
}

func maskFailure(f *lazaret.Failure, hide func(string) string) {
	for _, text := range []*string{&f.Reason, &f.Description, &f.StackTrace, &f.BrokerDescription} {
		*text = hide(*text)
	}
}

func maskSentence(s lazaret.Sentence) lazaret.Sentence {
	return lazaret.Sentence{Because: mask.Text(s.Because), Changed: mask.Text(s.Changed), Expect: mask.Text(s.Expect)}
}
