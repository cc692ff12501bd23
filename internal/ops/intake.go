package ops

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/record"
)

// ReportRecords keeps the failure records of the input, all or none. idempotencyKey, if given,
// identifies those that have no delivery id of their own, so that the request can be repeated.
func (s Session) ReportRecords(ctx context.Context, source string, input io.Reader, idempotencyKey string) ([]lazaret.Receipt, error) {
	token, err := s.require(ctx, mayReport)
	if err != nil {
		return nil, err
	}
	target, err := s.ops.findSource(token, source)
	if err != nil {
		return nil, err
	}
	var letters []lazaret.DeadLetter
	err = record.Scan(input, func(letter lazaret.DeadLetter) error {
		if len(letters) == record.MaxRecords {
			return lazaret.Refuse(lazaret.ErrTooLarge, "a request holds at most %d records", record.MaxRecords)
		}
		if letter.Origin.Broker != "" || letter.Message.Native != nil {
			if err := mayRestore.check(token); err != nil {
				return err
			}
		} else if letter.Origin.DeliveryID == "" && idempotencyKey != "" {
			letter.Origin.DeliveryID = idempotencyKey + "#" + strconv.Itoa(len(letters))
		}
		letters = append(letters, letter)
		return nil
	})
	if errors.Is(err, lazaret.ErrInvalid) || errors.Is(err, lazaret.ErrTooLarge) {
		// The refusal itself can quote the record, and goes to the sender alone.
		s.ops.Alerts.Refused(target.Name, token.Person, errors.Unwrap(err))
	}
	if err != nil {
		return nil, err
	}
	if len(letters) == 0 {
		return nil, invalid("the request holds no failure record")
	}
	return s.ops.Starter.Report(ctx, source, letters...)
}

// exportBytes is about how large a page of an export grows.
const exportBytes = 16 << 20

// Export returns a page of cases as failure records that ReportRecords reads back exactly.
func (s Session) Export(ctx context.Context, filter lazaret.Filter, page lazaret.Page) (out lazaret.List[json.RawMessage], _ error) {
	if _, err := s.require(ctx, mayReadEvidence); err != nil {
		return out, err
	}
	cases, err := s.Cases(ctx, filter, page)
	if err != nil {
		return out, err
	}
	out.Next = cases.Next
	size := 0
	for i, c := range cases.Items {
		if size > exportBytes {
			out.Next = cases.Items[i-1].ID
			break
		}
		letter, err := s.ops.Store.Letter(ctx, c.ID)
		if err != nil {
			return out, err
		}
		line, err := record.Format(letter, &c)
		if err != nil {
			return out, err
		}
		out.Items, size = append(out.Items, line), size+len(line)
	}
	return out, nil
}

// Sources returns each source's health.
func (s Session) Sources(ctx context.Context) (statuses []lazaret.SourceStatus, _ error) {
	token, err := s.require(ctx, mayRead)
	if err != nil {
		return nil, err
	}
	for _, source := range s.ops.Sources.All() {
		if token.Reach.Has(source.Name) {
			statuses = append(statuses, source.Status())
		}
	}
	return statuses, nil
}
