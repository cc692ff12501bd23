package backup

import (
	"context"
	"database/sql"
	"errors"

	"modernc.org/sqlite"

	"github.com/lazaret-dlq/lazaret/internal/datadir"
)

// transaction is an open transaction on a database that another process may be using.
type transaction struct {
	db   *sql.DB
	conn *sql.Conn
}

// The ways to begin. A read fixes what the transaction sees, and holds nobody up.
const (
	reading        = `BEGIN; SELECT count(*) FROM sqlite_schema`
	blockingWrites = `BEGIN IMMEDIATE`
)

func begin(ctx context.Context, path, how string) (t transaction, err error) {
	if t.db, err = sql.Open("sqlite", "file:"+datadir.EscapeSQLitePath(path)+"?mode=rw&_pragma=busy_timeout(60000)"); err != nil {
		return t, err
	}
	if t.conn, err = t.db.Conn(ctx); err != nil {
		return t, errors.Join(err, t.db.Close())
	}
	if _, err = t.conn.ExecContext(ctx, how); err != nil {
		t.end()
	}
	return t, err
}

// end has nothing to report, as the transaction has written nothing.
func (t transaction) end() {
	_ = t.conn.Close()
	_ = t.db.Close()
}

// copyTo writes the database as the transaction sees it.
func (t transaction) copyTo(ctx context.Context, path string) error {
	type copier interface {
		NewBackup(address string) (*sqlite.Backup, error)
	}
	return t.conn.Raw(func(driver any) error {
		backup, err := driver.(copier).NewBackup("file:" + datadir.EscapeSQLitePath(path))
		if err != nil {
			return err
		}
		const pages = 4096
		for more := true; more && err == nil; {
			more, err = backup.Step(pages)
			err = errors.Join(err, ctx.Err())
		}
		return errors.Join(err, backup.Finish())
	})
}

// snapshot copies the databases as they were at one instant, as a crash would leave them. The store
// takes no write while the reads begin, so that Temporal is neither ahead of it nor behind.
func snapshot(ctx context.Context, from, to datadir.Dir, names []string) error {
	pause, err := begin(ctx, from.Path(datadir.Store), blockingWrites)
	if err != nil {
		return err
	}
	reads := make([]transaction, len(names))
	for i, name := range names {
		if reads[i], err = begin(ctx, from.Path(name), reading); err != nil {
			pause.end()
			return err
		}
		defer reads[i].end()
	}
	pause.end()
	for i, name := range names {
		if err := to.Touch(name); err != nil {
			return err
		}
		if err := reads[i].copyTo(ctx, to.Path(name)); err != nil {
			return err
		}
	}
	return nil
}
