package lazaret

import "slices"

// Scope limits a role to some sources. The zero Scope has no limit.
type Scope struct {
	// Sources names them.
	Sources []string `json:"sources,omitempty" yaml:"sources"`
	// OwnedBy adds every source whose owner is one of these teams, now or later.
	OwnedBy []string `json:"owned_by,omitempty" yaml:"owned_by"`
}

// Limited reports whether the scope leaves any source out.
func (s Scope) Limited() bool { return len(s.Sources)+len(s.OwnedBy) > 0 }

// SourceSet is what a Scope comes to under the present settings. Nil holds every source, and empty none.
type SourceSet []string

// Has reports whether the set holds the source.
func (s SourceSet) Has(source string) bool { return s == nil || slices.Contains(s, source) }
