package selection

// Filtered is true if names alone do not tell which objects are chosen.
func (s Selection) Filtered() bool { return len(s.filters) > 0 }

// Skips is true for a path that ignore= names, or one of more patterns.
func (s Selection) Skips(path string, more []string) bool {
	return matchesAny(s.Ignore, path) || matchesAny(more, path)
}
