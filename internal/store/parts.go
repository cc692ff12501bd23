package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"slices"
	"strconv"

	"github.com/lazaret-dlq/lazaret/internal/memory"
	"github.com/lazaret-dlq/lazaret/internal/vault"
)

// A large body is sealed and stored in parts, since the cipher, the driver and the database each
// copy what they are given.
const partSize = 256 << 10

// largeBodies bounds those that the process has open.
var largeBodies = memory.NewBudget(128 << 20)

// parts are those of one arrival, and are named after its sealed evidence.
type parts struct {
	key              vault.Key
	caseID, evidence string
}

func partsOf(key vault.Key, caseID string, sealed []byte) parts {
	sum := sha256.Sum256(sealed)
	return parts{key, caseID, hex.EncodeToString(sum[:16])}
}

func (p parts) label(number int) string { return p.evidence + "/" + strconv.Itoa(number) }

// keepParts stores the body that sealLetter has left out, if it has.
func (t *tx) keepParts(caseID string, sealed, body []byte) {
	if len(body) <= memory.Large {
		return
	}
	p := partsOf(t.keyOf(caseID), caseID, sealed)
	var part []byte
	for number := 0; number*partSize < len(body) && t.err == nil; number++ {
		rest := body[number*partSize:]
		part = p.key.AppendSealed(part[:0], rest[:min(len(rest), partSize)], p.label(number))
		// A statement with no result may wait, with its arguments, for those that follow.
		t.changed(`INSERT INTO evidence_parts (case_id, evidence, part, sealed) VALUES (?, ?, ?, ?)`, caseID, p.evidence, number, part)
	}
}

func (s *Store) joinParts(ctx context.Context, p parts, size int) ([]byte, error) {
	body, err := largeBodies.Allocate(ctx, size)
	if err != nil {
		return nil, err
	}
	return read(ctx, s, func(r *session) ([]byte, error) {
		for number := 0; number*partSize < size; number++ {
			var sealed []byte
			if !r.query(`SELECT sealed FROM evidence_parts WHERE case_id = ? AND evidence = ? AND part = ?`, p.caseID, p.evidence, number).one(&sealed) {
				return nil, ErrErased
			}
			part, err := p.key.Open(sealed, p.label(number))
			if err != nil {
				return nil, err
			}
			copy(body[number*partSize:], part)
		}
		return body, nil
	})
}

// largeBodyDigest is bodyDigest without a compact copy.
func (s *Store) largeBodyDigest(body []byte) []byte {
	if !json.Valid(body) {
		return s.digester.DigestPieces(slices.Values([][]byte{body}))
	}
	return s.digester.DigestPieces(compactPieces(body))
}

// compactPieces yields what lies between the insignificant spaces of valid JSON.
func compactPieces(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start, quoted := 0, false
		for at := 0; at < len(text); at++ {
			switch c := text[at]; {
			case c == '\\':
				at++
			case c == '"':
				quoted = !quoted
			case c <= ' ' && !quoted:
				if at > start && !yield(text[start:at]) {
					return
				}
				start = at + 1
			}
		}
		yield(text[start:])
	}
}
