package store

import (
	"context"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// joining is the cases that a write has opened in one group, and has yet to count.
type joining struct {
	source, firstVersion, latestCase string
	cases                            int
}

// joinGroup notes a case that is open in a group from now on. countJoins must follow.
func (t *tx) joinGroup(a *admission, caseID string) {
	if t.joins == nil {
		t.joins = map[string]joining{}
	}
	j := t.joins[a.Group]
	if j.cases == 0 {
		j.source, j.firstVersion = a.Source, indexed(a.Letter.Failure.ConsumerVersion)
	}
	j.cases, j.latestCase = j.cases+1, caseID
	t.joins[a.Group] = j
}

// countJoins begins an episode in a group that had no open case, which is a regression if cases of it were resolved before.
func (t *tx) countJoins() {
	for group, j := range t.joins {
		t.exec(`INSERT INTO groups (id, source, open, first_seen, last_seen, episode_at, began_with, sample) VALUES (?1, ?2, ?6, ?3, ?3, ?3, ?4, ?5)
			ON CONFLICT (id) DO UPDATE SET open = groups.open + ?6, last_seen = ?3, sample = ?5,
				episode_at = CASE groups.open WHEN 0 THEN ?3 ELSE groups.episode_at END,
				regression = CASE WHEN groups.open > 0 THEN groups.regression WHEN groups.resolved > 0 THEN 1 ELSE 0 END`,
			group, j.source, micros(t.now), j.firstVersion, j.latestCase, j.cases)
	}
	clear(t.joins)
}

// regroup follows a case whose replay has come back, perhaps with another cause.
func (t *tx) regroup(a *admission, caseID string) {
	was, err := t.caseByID(caseID)
	t.fail(err)
	// It joins before it leaves: a case that stays in its group begins no episode, and one that reopens does.
	t.joinGroup(a, caseID)
	t.countJoins()
	t.exec(`UPDATE groups SET open = open - ?, resolved = resolved - ?, discarded = discarded - ?,
			sample = coalesce((SELECT id FROM cases WHERE group_id = ?4 AND (id <> ?5 OR ?6 = 1) ORDER BY seq DESC LIMIT 1), sample) WHERE id = ?4`,
		!was.State.Closed(), was.State == lazaret.Resolved, was.State == lazaret.Discarded, was.Group, caseID, was.Group == a.Group)
}

func (t *tx) closeInGroup(c Case, as lazaret.State) {
	t.exec(`UPDATE groups SET open = open - 1, resolved = resolved + ?, discarded = discarded + ? WHERE id = ?`,
		as == lazaret.Resolved, as == lazaret.Discarded, c.Group)
	t.recordFlow(flowKey{c.Source, c.Group, c.Type, c.ConsumerVersion}, Flow{Closed: 1})
}

const (
	sampleColumns = `sample.id, sample.class, sample.type, sample.reason, sample.error`
	groupColumns  = `SELECT g.id, g.source, g.open + g.resolved + g.discarded, g.open, g.first_seen, g.last_seen, g.began_with, g.regression, ` + sampleColumns
	// A group is shown by its latest case, unless one that is open calls for more care.
	uncertainAndOpen = `class = 'uncertain_effect' AND closed_at = 0`
	withSample       = ` FROM groups g JOIN cases sample ON sample.id = coalesce(
		(SELECT id FROM cases INDEXED BY cases_uncertain WHERE group_id = g.id AND ` + uncertainAndOpen + ` ORDER BY seq DESC LIMIT 1), g.sample) `
)

func groupFields(g *lazaret.Group) []any {
	return []any{
		&g.ID, &g.Source, &g.Cases, &g.Open, timeIn{&g.FirstSeen}, timeIn{&g.LastSeen}, &g.BeganWith, &g.Regression,
		&g.Sample, &g.Class, &g.Type, &g.Reason, &g.Error,
	}
}

// Groups counts the cases that match by a field, the value with the most open cases first.
func (s *Store) Groups(ctx context.Context, filter lazaret.Filter, by lazaret.Field, offset, limit int) ([]lazaret.Group, error) {
	return read(ctx, s, func(r *session) ([]lazaret.Group, error) {
		query, args := r.counting(filter, by)
		return all(r.search(ctx, query+` ORDER BY 4 DESC, 3 DESC, 1 LIMIT ? OFFSET ?`, append(args, limit, offset)...), groupFields), nil
	})
}

func (s *session) counting(filter lazaret.Filter, by lazaret.Field) (query string, args []any) {
	column := string(by) // It is one of lazaret.Fields.
	if by == "group" {
		column = "group_id"
		if len(matching(filter).tests) == len(matching(lazaret.Filter{Source: filter.Source, Within: filter.Within}).tests) {
			kept := &conditions{}
			kept.add(true, `? IN ('', g.source) AND g.open + g.resolved + g.discarded > 0`, filter.Source)
			kept.within("g.source", filter.Within)
			return groupColumns + withSample + kept.String(), kept.args
		}
	}
	alike, args := s.alike(filter, column)
	return `SELECT n.id, sample.source, n.cases, n.open, CASE WHEN g.first_seen > n.first_seen THEN g.first_seen ELSE n.first_seen END, n.last_seen,
			coalesce(g.began_with, ''), coalesce(g.regression, 0), ` + sampleColumns + `
		FROM (SELECT id, sum(cases) AS cases, sum(CASE closed_at WHEN 0 THEN cases ELSE 0 END) AS open, min(first_seen) AS first_seen, max(last_seen) AS last_seen,
			coalesce(max(seq) FILTER (WHERE ` + uncertainAndOpen + `), max(seq)) AS latest FROM (` + alike + `) alike GROUP BY 1) n
		JOIN cases sample ON sample.seq = n.latest LEFT JOIN groups g ON g.id = n.id`, args
}

// alike selects the cases that match, with tallies in the place of all that those can stand for.
func (s *session) alike(f lazaret.Filter, column string) (query string, args []any) {
	shared := `SELECT c.` + column + ` AS id, c.closed_at, c.class, c.first_seen, c.last_seen, `
	if namesFew(f) || f.Search != "" {
		where := s.matchingAll(f)
		return shared + `1 AS cases, c.seq FROM cases c` + where.String(), where.args
	}
	since, until := period(f)
	const whole = `(b.stale = 0 AND b.first_opened >= ? AND b.last_opened < ?)`
	tallied := (&conditions{}).and(whole, since, until).countedBy(f)
	rest := (&conditions{}).and(`NOT `+whole+` AND (b.stale = 1 OR b.last_opened >= ? AND b.first_opened < ?)`, since, until, since, until).matching(f)
	return shared + `c.cases, c.last_seq AS seq FROM blocks b CROSS JOIN tallies c ON c.block = b.first_seq` + tallied.String() + ` UNION ALL ` +
		shared + `1, c.seq FROM blocks b CROSS JOIN cases c ON c.seq BETWEEN b.first_seq AND b.last_seq` + rest.String(), append(tallied.args, rest.args...)
}

// Episode is a group with how its cases stand.
type Episode struct {
	lazaret.Group
	Resolved, Discarded int
	ClassWhy            string
	// Since is when the group last went from no open case to one.
	Since time.Time
}

const episodeColumns = groupColumns + `, g.resolved, g.discarded, sample.class_why, g.episode_at` + withSample

func episodeFields(e *Episode) []any {
	return append(groupFields(&e.Group), &e.Resolved, &e.Discarded, &e.ClassWhy, timeIn{&e.Since})
}

// Episode returns one group.
func (s *Store) Episode(ctx context.Context, id string) (Episode, error) {
	return read(ctx, s, func(r *session) (e Episode, err error) {
		if !r.query(episodeColumns+`WHERE g.id = ?`, id).one(episodeFields(&e)...) {
			err = NoSuch("group", id)
		}
		return e, err
	})
}

// GroupDetail returns a group with its history, in that many steps of time.
func (s *Store) GroupDetail(ctx context.Context, id string, steps int) (lazaret.GroupDetail, error) {
	e, err := s.Episode(ctx, id)
	if err != nil {
		return lazaret.GroupDetail{}, err
	}
	return read(ctx, s, func(r *session) (lazaret.GroupDetail, error) {
		first := e.FirstSeen.Unix()
		seconds := max(Now().Unix(), e.LastSeen.Unix(), first) - first
		step := seconds/int64(steps) + 1
		ofGroup := &conditions{}
		ofGroup.add(true, `group_id = ?`, id)
		trend := r.trend(ctx, ofGroup, e.FirstSeen, time.Duration(step)*time.Second, int(seconds/step+1))
		d := lazaret.GroupDetail{
			Group: e.Group, ClassWhy: e.ClassWhy, Resolved: e.Resolved, Discarded: e.Discarded,
			Arrivals: trend.Arrived, Step: trend.Step, Notes: r.notes("group_id", id),
		}
		d.Versions = all(r.search(ctx, `SELECT version, sum(arrived), min(second) * 1000000 FROM flows WHERE group_id = ? AND version <> '' AND arrived > 0
			GROUP BY 1 ORDER BY 3, version <> ? LIMIT 20`, id, e.BeganWith),
			func(v *lazaret.VersionCount) []any { return []any{&v.Version, &v.Arrivals, timeIn{&v.FirstSeen}} })
		return d, nil
	})
}

// GroupObjects counts the business objects that have, or have had, a case in the group.
func (s *Store) GroupObjects(ctx context.Context, id string) (int, error) {
	return read(ctx, s, func(r *session) (count int, _ error) {
		r.search(ctx, `SELECT `+countObjects+` FROM cases WHERE group_id = ?`, id).one(&count)
		return count, nil
	})
}

// NoteOnGroup stores a note. A group has no workflow, so nothing is signalled.
func (s *Store) NoteOnGroup(ctx context.Context, id string, by Decider) (Decision, error) {
	e, err := s.Episode(ctx, id)
	if err != nil {
		return Decision{}, err
	}
	return change(ctx, s, func(t *tx) (d Decision, _ error) {
		d.GroupID, d.Source, d.Summary = id, e.Source, by.Person+" added a note to group "+id
		return t.keepDecision(by, d), nil
	})
}

// PlansOfGroup returns the ids of the plans that have held a group's cases, oldest first.
func (s *Store) PlansOfGroup(ctx context.Context, id string) ([]string, error) {
	return read(ctx, s, func(r *session) ([]string, error) {
		return column[string](r.search(ctx, `SELECT id FROM plans WHERE state <> 'draft' AND id IN
			(SELECT p.plan_id FROM cases c JOIN plan_cases p ON p.case_id = c.id WHERE c.group_id = ?) ORDER BY id`, id)), nil
	})
}
