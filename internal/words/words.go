// Package words has the small pieces of English that messages share.
package words

import (
	"fmt"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// Count gives "1 case" or "2 cases".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Names gives "a", "a and b", or "a, b and c".
func Names(names []string) string {
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// Endpoints names a plan's destinations.
func Endpoints(endpoints []lazaret.Endpoint) string {
	const listed = 5
	var names []string
	for _, endpoint := range endpoints[:min(len(endpoints), listed)] {
		names = append(names, endpoint.Name)
	}
	if len(endpoints) > listed {
		names = append(names, Count(len(endpoints)-listed, "other"))
	}
	return Names(names)
}
