package consumers_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // Registers the driver.

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/consumer"
	"github.com/lazaret-dlq/lazaret/consumer/inbox"
	"github.com/lazaret-dlq/lazaret/consumer/inbox/verify"
	"github.com/lazaret-dlq/lazaret/testsuite"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
	"github.com/lazaret-dlq/lazaret/worker"
)

const pauseAfter = 15

var billing = inbox.Inbox{Consumer: "billing"}

// service adds a row to its effects for each event, with nothing but the inbox to stop a second.
type service struct {
	*fixture
	*testsuite.Engine
	consumer  *running
	db        *sql.DB
	all       lazaret.Filter
	published map[string]bool
	fault     atomic.Pointer[consumer.Handler]
	// repeats counts the messages that the inbox has turned away.
	repeats atomic.Int32
}

// startServices gives each name a queue, a database and a source in one engine.
func startServices[T any](t *testing.T, fresh newFixture, names map[string]T) map[string]*service {
	t.Helper()
	services := map[string]*service{}
	options := worker.Options{Logger: silent, Config: config.Config{Alerts: config.Alerting{Every: lazaret.Duration(100 * time.Millisecond)}}}
	for name := range names {
		path := filepath.Join(t.TempDir(), "billing.db")
		db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(off)")
		require.NoError(t, err)
		t.Cleanup(func() { _ = db.Close() })
		db.SetMaxOpenConns(1)
		_, err = db.ExecContext(t.Context(), inbox.Schema+`CREATE TABLE effects (message TEXT)`)
		require.NoError(t, err)
		s := &service{fixture: fresh(t), db: db, all: lazaret.Filter{Source: name}, published: map[string]bool{}}
		services[name], options.Adapters = s, []broker.Adapter{s.adapter}
		options.Config.Sources = append(options.Config.Sources, config.Source{
			Name: name, Brokers: s.brokers, Verify: verify.Versioned(billing, "sqlite", path, ".payload.order", ".payload.version"),
		})
	}
	engine := testsuite.Start(t, options)
	for _, s := range services {
		s.Engine = engine
		s.fix()
		s.restart(t, func(*consumer.Options) {})
	}
	return services
}

func (s *service) restart(t *testing.T, change func(*consumer.Options)) {
	t.Helper()
	if s.consumer != nil {
		s.consumer.stop()
	}
	settings := s.quick()
	settings.Timeout, settings.Breaker.Failures = time.Second, pauseAfter
	change(&settings)
	s.consumer = s.run(t, settings, s.handle)
}

func (s *service) handle(ctx context.Context, message consumer.Message) error {
	if err := (*s.fault.Load())(ctx, message); err != nil {
		return err
	}
	var event struct {
		Order   string
		Version int64
	}
	if err := json.Unmarshal(message.Body, &event); err != nil {
		return consumer.Permanent(consumer.ReasonMalformed, err)
	}
	// The short timeout is for the injected fault, and must not catch a slow machine.
	ctx = context.WithoutCancel(ctx)
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := billing.RecordVersion(ctx, tx, message.ID, event.Order, event.Version); err != nil {
		s.repeats.Add(1)
		return err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO effects VALUES ($1)`, message.ID); err != nil {
		return err
	}
	return tx.Commit()
}

// breakWith runs the fault first, for the ids that start so.
func (s *service) breakWith(prefix string, fault consumer.Handler) {
	s.fault.Store(new(consumer.Handler(func(ctx context.Context, message consumer.Message) error {
		if strings.HasPrefix(message.ID, prefix) {
			return fault(ctx, message)
		}
		return nil
	})))
}

func (s *service) fix() { s.breakWith("", succeed) }

func (s *service) publish(id string) {
	s.published[id] = true
	s.send(id, fmt.Sprintf(`{"order":%q,"version":1}`, id))
}

func (s *service) count(t *testing.T, condition, argument string) (rows int) {
	t.Helper()
	require.NoError(t, s.db.QueryRowContext(t.Context(), `SELECT count(*) FROM effects WHERE `+condition, argument).Scan(&rows))
	return rows
}

func (s *service) effects(t *testing.T, prefix string) int {
	t.Helper()
	return s.count(t, `message LIKE $1`, prefix+"%")
}

func (s *service) awaitEffects(t *testing.T, prefix string, want int) {
	t.Helper()
	wait.Equal(t, want, func() int { return s.effects(t, prefix) })
}

func (s *service) cases(t *testing.T) []lazaret.Case {
	t.Helper()
	page, err := s.Admin.Cases(t.Context(), s.all, lazaret.Page{Limit: lazaret.MaxPage})
	require.NoError(t, err)
	return page.Items
}
