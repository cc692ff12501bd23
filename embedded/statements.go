package embedded

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"

	"github.com/jmoiron/sqlx"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"modernc.org/sqlite"
)

// Temporal's SQLite plugin parses each statement anew on every call, which costs more than running it.

// keepStatements gives the plugin a connection that prepares each statement once, and returns it.
// The plugin has no option for a driver, but all its handles on a file share one pool, whose
// connection can be exchanged before the server starts.
func keepStatements(plugin sqlplugin.DB, address string) (*sql.DB, error) {
	field := reflect.Indirect(reflect.ValueOf(plugin)).FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*sqlx.DB]() {
		return nil, fmt.Errorf("%T is not the SQLite plugin that this Lazaret was written for; build with the go.temporal.io/server of its go.mod", plugin)
	}
	pool := (*sqlx.DB)(field.UnsafePointer())
	if err := pool.Close(); err != nil {
		return nil, err
	}
	pool.DB = sql.OpenDB(connector(address))
	pool.SetMaxOpenConns(1)
	return pool.DB, nil
}

type connector string

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	opened, err := c.Driver().Open(string(c))
	if err != nil {
		return nil, err
	}
	return &preparedConn{opened.(sqliteConn), map[string]sqliteStmt{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.SessionResetter
	driver.Validator
}

type sqliteStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// maxPrepared bounds the statements that are kept: list queries come in any number of forms.
const maxPrepared = 256

// preparedConn relies on its caller to close a query's rows before the next statement, as the plugin does.
type preparedConn struct {
	sqliteConn
	prepared map[string]sqliteStmt
}

func (c *preparedConn) statement(query string) (sqliteStmt, error) {
	if stmt, ok := c.prepared[query]; ok {
		return stmt, nil
	}
	if len(c.prepared) == maxPrepared {
		if err := c.forget(); err != nil {
			return nil, err
		}
	}
	stmt, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	c.prepared[query] = stmt.(sqliteStmt)
	return c.prepared[query], nil
}

// ExecContext sees a write through: it is too quick to be worth a goroutine that watches its context.
func (c *preparedConn) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	stmt, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(context.Background(), args)
}

func (c *preparedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	stmt, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args)
}

func (c *preparedConn) forget() (err error) {
	for _, stmt := range c.prepared {
		err = errors.Join(err, stmt.Close())
	}
	clear(c.prepared)
	return err
}

func (c *preparedConn) Close() error { return errors.Join(c.forget(), c.sqliteConn.Close()) }
