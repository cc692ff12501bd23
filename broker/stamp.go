package broker

import (
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// Stamps returns ever smaller forms of a stamp, for a message that may have no room: all of it,
// then of Lazaret's own headers only the replay's id, then none of them.
func Stamps(stamp []lazaret.Header) [][]lazaret.Header {
	keeping := func(name string) []lazaret.Header {
		return slices.DeleteFunc(slices.Clone(stamp), func(header lazaret.Header) bool {
			return strings.HasPrefix(header.Name, "lazaret-") && header.Name != name
		})
	}
	forms := [][]lazaret.Header{stamp, keeping(lazaret.HeaderReplayID), keeping("")}
	return slices.CompactFunc(forms, func(a, b []lazaret.Header) bool { return len(a) == len(b) })
}
