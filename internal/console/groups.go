package console

import (
	"cmp"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/ops"
)

type groupRow struct {
	lazaret.Group
	Sparkline chart
}

type groupsPage struct {
	Listing[groupRow]
	By lazaret.Field
}

func groups(v *visit) (err error) {
	p := groupsPage{By: lazaret.Fields()[0]}
	p.Listing, err = listing(v, func(q ops.GroupsQuery) (rows lazaret.List[groupRow], _ error) {
		p.By, q.Limit = cmp.Or(q.By, p.By), cmp.Or(q.Limit, 25)
		found, err := v.as.Groups(v.ctx(), q.Filter, p.By, q.Page)
		for _, g := range found.Items {
			row := groupRow{Group: g}
			if p.By == lazaret.Fields()[0] {
				trend, err := v.as.Trend(v.ctx(), lazaret.TrendQuery{Group: g.ID, Span: spanCovering(g.FirstSeen), Steps: 24})
				if err != nil {
					return rows, err
				}
				row.Sparkline = chartOf(trend)
			}
			rows.Items = append(rows.Items, row)
		}
		rows.Next = found.Next
		return rows, err
	})
	if err != nil {
		return err
	}
	return render(v, "groups.html", Frame{Title: "Groups", Section: "groups"}, p)
}

type groupPage struct {
	lazaret.GroupDetail
	Chart chart
	// First are its oldest open cases.
	First []lazaret.Case
}

func group(v *visit) (err error) {
	var p groupPage
	if p.GroupDetail, err = v.as.Group(v.ctx(), v.r.PathValue("id")); err != nil {
		return err
	}
	trend, err := v.as.Trend(v.ctx(), lazaret.TrendQuery{Group: p.ID, Span: spanCovering(p.FirstSeen)})
	if err != nil {
		return err
	}
	if p.Chart = chartOf(trend); p.Open > 0 {
		first, err := v.as.Cases(v.ctx(), lazaret.Filter{Group: p.ID, Open: true}, lazaret.Page{Limit: min(p.Open, 8)})
		if p.First = first.Items; err != nil {
			return err
		}
	}
	return render(v, "group.html", Frame{Title: "Group " + p.ID, Section: "groups"}, p)
}
