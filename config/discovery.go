package config

import "slices"

// IsPattern reports whether the source stands for every entity that it matches.
func (s Source) IsPattern() bool { return s.ServiceBus != nil && s.ServiceBus.Discover != "" }

// Drains returns Drain or its default.
func (s Source) Drains() bool {
	if s.Drain == nil {
		return !s.IsPattern()
	}
	return *s.Drain
}

// Discovered returns the source for an entity that the pattern has found, with the pattern's owner
// and policy. It returns false where the entity is another's: a source that names it, or an earlier pattern.
func (c Config) Discovered(pattern Source, entity Brokers) (Source, bool) {
	own := slices.IndexFunc(c.Sources, func(s Source) bool { return s.Name == pattern.Name })
	for i, other := range c.Sources {
		if other.ServiceBus != nil && (i < own || !other.IsPattern()) && other.ServiceBus.Covers(entity.ServiceBus) {
			return Source{}, false
		}
	}
	source := pattern
	source.Name, source.Brokers, source.Drain = entity.ServiceBus.sourceName(), entity, new(pattern.Drains())
	return source, true
}
