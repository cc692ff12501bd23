package store

import (
	"math"
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// conditions is a WHERE clause over "cases c". Users' text is only ever bound.
type conditions struct {
	tests []string
	args  []any
}

func (c *conditions) add(applies bool, test string, args ...any) {
	if applies {
		c.tests, c.args = append(c.tests, test), append(c.args, args...)
	}
}

// and returns the conditions with one more.
func (c *conditions) and(test string, args ...any) *conditions {
	return &conditions{append(slices.Clip(c.tests), test), append(slices.Clip(c.args), args...)}
}

// within keeps to the rows whose source, in that column, is in the set.
func (c *conditions) within(column string, set lazaret.SourceSet) {
	if set != nil {
		c.add(true, "+"+column+` IN (SELECT value FROM json_each(?))`, list(set))
	}
}

func (c *conditions) String() string {
	return " WHERE " + strings.Join(append([]string{"TRUE"}, c.tests...), " AND ")
}

// equal tests the columns that have a value, of which the narrowest comes first.
func (c *conditions) equal(fields ...[2]string) {
	for _, field := range fields {
		// SQLite has no statistics here. A leading plus keeps it to the first index.
		column := "c." + field[0]
		if len(c.tests) > 0 {
			column = "+" + column
		}
		c.add(field[1] != "", column+" = ?", indexed(field[1]))
	}
}

// countedBy adds the part of a filter that tallies can answer as well as cases.
func (c *conditions) countedBy(f lazaret.Filter) *conditions {
	c.equal([][2]string{
		{"group_id", f.Group}, {"state", string(f.State)}, {"source", f.Source}, {"type", f.Type}, {"class", string(f.Class)},
		{"reason", f.Reason}, {"version", f.ConsumerVersion}, {"contract", f.Contract}, {"exception", f.Exception}, {"consumer", f.Consumer},
	}...)
	c.within("c.source", f.Within)
	c.add(f.Open, `+c.closed_at = 0`)
	return c
}

// namesFew reports whether an index leads straight to a filter's few cases.
func namesFew(f lazaret.Filter) bool {
	return len(f.Cases) > 0 || f.OrderedWith != "" || f.MessageID != "" || f.BusinessKey != ""
}

// period returns a filter's times as bounds that always apply.
func period(f lazaret.Filter) (since, until int64) {
	if f.Until.IsZero() {
		return micros(f.Since), math.MaxInt64
	}
	return micros(f.Since), micros(f.Until)
}

// searched is the text that a search reads. The view of that name must have every part of it.
const searched = "(c.error || '\n' || c.reason || '\n' || c.type || '\n' || c.message_id || '\n' || " +
	"c.correlation_id || '\n' || c.business_key || '\n' || c.id)"

func containing(text string) (pattern string) {
	return "%" + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(indexed(text)) + "%"
}

// matching covers all of a filter but Where, which needs the body.
func matching(f lazaret.Filter) *conditions { return (&conditions{}).matching(f) }

func (c *conditions) matching(f lazaret.Filter) *conditions {
	c.add(len(f.Cases) > 0, `c.id IN (SELECT value FROM json_each(?))`, list(f.Cases))
	c.add(f.OrderedWith != "", `c.seq IN (SELECT seq FROM cases INDEXED BY cases_in_time
		WHERE ordering_key = (SELECT ordering_key FROM cases WHERE id = ?) AND closed_at = 0)`, f.OrderedWith)
	c.equal([2]string{"message_id", f.MessageID}, [2]string{"business_key", f.BusinessKey})
	c.countedBy(f)
	c.add(!f.Since.IsZero(), `c.first_seen >= ?`, micros(f.Since))
	c.add(!f.Until.IsZero(), `c.first_seen < ?`, micros(f.Until))
	c.add(f.Search != "", searched+` LIKE ? ESCAPE '\'`, containing(f.Search))
	return c
}
