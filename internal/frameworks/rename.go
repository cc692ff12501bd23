package frameworks

import (
	"strings"

	"github.com/google/uuid"

	"github.com/lazaret-dlq/lazaret"
)

// Renamed returns new values for the headers in which a framework keeps the original's id and
// type. With the old ones, a consumer would drop the rewritten message as a repeat.
func Renamed(original, rewritten lazaret.Message) []lazaret.Header {
	changed := values{messageID: rewritten.ID}
	if rewritten.Type != original.Type {
		changed[messageType] = rewritten.Type
	}
	strip := Strip(original)
	var renamed []lazaret.Header
	for i := range table {
		for _, fact := range table[i].facts {
			value := changed[fact.field]
			if value == "" || strip(fact.header) || fact.read(original) == "" {
				continue
			}
			if fact.write != nil {
				value = fact.write(value)
			}
			renamed = append(renamed, lazaret.StringHeader(fact.header, value))
		}
	}
	return renamed
}

// asUUID derives an id for a framework that takes no other kind.
func asUUID(id string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("lazaret:"+id)).String()
}

func asMessageURN(messageType string) string {
	const prefix = "urn:message:"
	return prefix + strings.TrimPrefix(messageType, prefix)
}
