package client

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/record"
)

// A batch is large enough to share one commit, and small enough not to keep other writes waiting.
const (
	batchRecords = 1000
	batchBytes   = 4 << 20
)

// Imported counts what became of a file's records.
type Imported struct {
	Records int                         `json:"records"`
	Results map[lazaret.ArrivalKind]int `json:"results"`
}

// Import reports the failure records of a file of any size, in order. It checks the whole file
// first, so that a bad record anywhere stores nothing.
func (c *Client) Import(ctx context.Context, source string, file io.ReadSeeker) (Imported, error) {
	imported, total := Imported{Results: map[lazaret.ArrivalKind]int{}}, 0
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return imported, err
	}
	if err := record.Scan(file, func(lazaret.DeadLetter) error { total++; return ctx.Err() }); err != nil {
		return imported, fmt.Errorf("%w; nothing was stored", err)
	}
	if total == 0 {
		return imported, lazaret.Refuse(lazaret.ErrInvalid, "there is no failure record in it")
	}
	if _, err := file.Seek(start, io.SeekStart); err != nil {
		return imported, err
	}

	batches := make(chan [][]byte, 1)
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error {
		defer close(batches)
		return splitIntoBatches(ctx, file, batches)
	})
	work.Go(func() error {
		for batch := range batches {
			receipts, err := c.ReportRecords(ctx, source, batch...)
			if err != nil {
				return err
			}
			for _, receipt := range receipts {
				imported.Records++
				imported.Results[receipt.Result]++
			}
		}
		return nil
	})
	if err = work.Wait(); err != nil && imported.Records > 0 {
		err = fmt.Errorf("%w; the first %d of %d records are stored", err, imported.Records, total)
	}
	return imported, err
}

func splitIntoBatches(ctx context.Context, file io.Reader, batches chan<- [][]byte) error {
	var (
		batch [][]byte
		size  int
	)
	send := func() error {
		select {
		case batches <- batch:
			batch, size = nil, 0
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := record.Split(file, func(raw []byte) error {
		if batch, size = append(batch, raw), size+len(raw); len(batch) == batchRecords || size >= batchBytes {
			return send()
		}
		return nil
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return send()
}
