package store

import (
	"context"
	"time"
)

// Announced holds, by group, the beginning of an episode that an alert has covered.
type Announced map[string]time.Time

// Unannounced returns a source's open groups whose episode no alert has covered, the longest open first.
func (s *Store) Unannounced(ctx context.Context, source string) ([]Episode, error) {
	return read(ctx, s, func(r *session) ([]Episode, error) {
		return all(r.search(ctx, episodeColumns+`WHERE g.id IN (SELECT id FROM groups INDEXED BY groups_unannounced
			WHERE source = ? AND open > 0 AND announced <> episode_at) ORDER BY g.episode_at, g.id`, source), episodeFields), nil
	})
}

// AnyAnnounced reports whether a source has an open group whose episode an alert has covered, besides those given.
func (s *Store) AnyAnnounced(ctx context.Context, source string, except []string) (bool, error) {
	return read(ctx, s, func(r *session) (bool, error) {
		return r.query(`SELECT 1 FROM groups INDEXED BY groups_open WHERE source = ? AND open > 0 AND announced = episode_at
			AND id NOT IN (SELECT value FROM json_each(?)) LIMIT 1`, source, list(except)).one(new(int)), nil
	})
}
