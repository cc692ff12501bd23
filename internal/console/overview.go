package console

import (
	"slices"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/present"
)

type timeSpan struct {
	Name string
	lazaret.Duration
}

// spans are the stretches of time that a chart can show.
var spans = []timeSpan{
	{"5 minutes", lazaret.Duration(5 * time.Minute)}, {"hour", lazaret.Duration(time.Hour)},
	{"day", lazaret.Duration(24 * time.Hour)}, {"week", lazaret.Duration(7 * 24 * time.Hour)},
}

// spanCovering returns the shortest span that reaches back that far, or the longest.
func spanCovering(since time.Time) lazaret.Duration {
	for _, span := range spans {
		if time.Since(since) < span.Std() {
			return span.Duration
		}
	}
	return spans[len(spans)-1].Duration
}

type overviewPage struct {
	lazaret.Status
	// Mine are the plans that the reader can approve or review, and Others the rest.
	Mine, Others []lazaret.Plan
	Chart        chart
	Span         lazaret.Duration
}

func overview(v *visit) error {
	query, err := queryOf[struct {
		Span lazaret.Duration `query:"span"`
	}](v)
	if err != nil {
		return err
	}
	p := overviewPage{Span: query.Span}
	if p.Status, err = v.as.Status(v.ctx()); err != nil {
		return err
	}
	slices.SortFunc(p.Alerts, present.ByUrgency)
	for _, plan := range p.Plans {
		if say, err := v.as.SayOn(v.ctx(), plan); err != nil {
			return err
		} else if say.Approve || say.Review {
			p.Mine = append(p.Mine, plan)
		} else {
			p.Others = append(p.Others, plan)
		}
	}
	if p.Span == 0 && len(p.Impact) > 0 {
		p.Span = spanCovering(p.Impact[0].OldestSince)
	} else if p.Span == 0 {
		p.Span = spans[2].Duration
	}
	trend, err := v.as.Trend(v.ctx(), lazaret.TrendQuery{Span: p.Span})
	if err != nil {
		return err
	}
	p.Chart = chartOf(trend)
	return render(v, "overview.html", Frame{Title: "Overview", Section: "overview"}, p)
}

func acknowledge(v *visit) error {
	if _, err := v.as.Acknowledge(v.ctx(), v.r.PathValue("id")); err != nil {
		return err
	}
	return v.done("/", "The alert is acknowledged, and will not escalate.")
}
