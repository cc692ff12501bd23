package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lazaret-dlq/lazaret"
)

// proposalQuery is the selection, with how the form is to start.
type proposalQuery struct {
	lazaret.Filter
	lazaret.Page
	Route lazaret.Route `query:"route"`
	// Edit loads the one selected case's body into the editor.
	Edit bool `query:"edit"`
}

type proposalForm struct {
	lazaret.Proposal
	// Edited is the body as a browser sends it, with CRLF for every line end. CRLF says that the original had those.
	Edited string `json:"edited"`
	CRLF   bool   `json:"crlf"`
	// Previewed is the fingerprint of the dry run that the proposer has seen. It comes with the button that proposes.
	Previewed string `json:"previewed"`
	// PreviewedAt keeps cases that were opened after that dry run out of the plan.
	PreviewedAt time.Time `json:"previewed_at"`
}

type proposalPage struct {
	Query Query
	// Form is what has been typed.
	Form                 url.Values
	Editable, Editing    bool
	DryRun               *lazaret.DryRun
	Fingerprint, Problem string
	At                   string
}

func proposalPageOf(v *visit, query proposalQuery, form url.Values) proposalPage {
	return proposalPage{Query: v.query(), Form: form, Editable: len(query.Cases) == 1, Editing: form.Has("edited")}
}

func (p proposalPage) render(v *visit) error {
	return render(v, "propose.html", Frame{Title: "Propose a plan", Section: "plans"}, p)
}

func startProposal(v *visit) error {
	query, err := queryOf[proposalQuery](v)
	if err != nil {
		return err
	}
	form := url.Values{"route": {string(cmp.Or(query.Route, lazaret.Replay))}}
	if query.Edit && len(query.Cases) == 1 {
		detail, err := v.as.Case(v.ctx(), query.Cases[0], true)
		if err != nil {
			return err
		}
		if detail.Evidence == nil || !editable(detail.Evidence.Message.Body) {
			return lazaret.Refuse(lazaret.ErrInvalid, "a browser can edit only UTF-8 text of up to %d KiB, with no lone carriage return; use `lazaret recover %s --body FILE`", maxShown>>10, detail.ID)
		}
		original := string(detail.Evidence.Message.Body)
		form.Set("edited", original)
		form.Set("crlf", fmt.Sprint(strings.Contains(original, "\r\n")))
	}
	return proposalPageOf(v, query, form).render(v)
}

func editable(body []byte) bool {
	return len(body) <= maxShown && utf8.Valid(body) && !bytes.Contains(body, []byte{0}) &&
		bytes.Count(body, []byte("\r")) == bytes.Count(body, []byte("\r\n")) // A browser turns a lone CR into a line end.
}

// propose shows the dry run, and proposes only what the proposer has seen the dry run of.
func propose(v *visit) error {
	query, err := queryOf[proposalQuery](v)
	if err != nil {
		return err
	}
	form, err := formOf[proposalForm](v)
	p, proposal := proposalPageOf(v, query, v.r.PostForm), form.Proposal
	if proposal.Select, proposal.Body = query.Filter, []byte(form.Edited); !form.CRLF {
		proposal.Body = bytes.ReplaceAll(proposal.Body, []byte("\r\n"), []byte("\n"))
	}
	if p.Fingerprint = fingerprint(proposal); err == nil && form.Previewed == p.Fingerprint {
		if until := proposal.Select.Until; until.IsZero() || until.After(form.PreviewedAt) {
			proposal.Select.Until = form.PreviewedAt
		}
		var plan lazaret.PlanDetail
		if plan, err = v.as.Propose(v.ctx(), proposal); err == nil {
			return v.done("/plans/"+plan.ID, "The plan is proposed. Send this page's address to an approver.")
		}
	} else if err == nil {
		p.At = time.Now().UTC().Format(time.RFC3339Nano)
		var run lazaret.DryRun
		if run, err = v.as.DryRun(v.ctx(), proposal); err == nil {
			p.DryRun = &run
		}
	}
	if p.Problem, err = v.refusal(err); err != nil {
		return err
	}
	return p.render(v)
}

// fingerprint covers all that a dry run depends on.
func fingerprint(proposal lazaret.Proposal) string {
	proposal.Sentence, proposal.Evidence = lazaret.Sentence{}, ""
	text, _ := json.Marshal(proposal) // What cannot be marshalled, such as a rate of NaN, is refused later.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
