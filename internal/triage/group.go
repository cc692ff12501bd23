package triage

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

var variable = regexp.MustCompile(`"[^"]*"|\B'[^']*'\B|[\w.:/@+-]*[\d@][\w.:/@+-]*`)

// Group returns the id that a source's dead letters of one cause share. Ids, times, addresses and
// quoted values do not split a group; an HTTP status does.
func Group(source string, letter lazaret.DeadLetter) string {
	f := letter.Failure
	firstLine, _, _ := strings.Cut(head(f.Description), "\n")
	text := strings.ToLower(head(f.Reason) + "\x00" + strings.TrimSpace(firstLine))
	cause := []string{source, letter.Message.Type, letter.Message.Contract, f.BrokerReason, f.ExceptionType, variable.ReplaceAllLiteralString(text, "*")}
	if status := httpStatus.FindStringSubmatch(text); status != nil {
		cause = append(cause, status[1])
	}
	digest := sha256.Sum256([]byte(strings.Join(cause, "\x00")))
	return "g-" + hex.EncodeToString(digest[:6])
}
