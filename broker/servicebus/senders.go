package servicebus

import (
	"context"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

// senders keeps a warm connection for each entity that the source publishes to.
type senders struct {
	namespace *namespace

	mu       sync.Mutex
	byEntity map[string]*sender
}

// sender is one link, shared by concurrent callers.
type sender struct {
	// opened is closed once connection, link and err are set.
	opened     chan struct{}
	connection *connection
	link       *azservicebus.Sender
	err        error
	users      sync.WaitGroup
}

// acquire returns an attached sender. The caller ends its use with users.Done.
func (s *senders) acquire(ctx context.Context, path string) (*sender, error) {
	s.mu.Lock()
	found := s.byEntity[path]
	if found == nil {
		found = &sender{opened: make(chan struct{})}
		s.byEntity[path] = found
		found.users.Go(func() { s.open(path, found) }) //nolint:contextcheck // No one caller's deadline may fail the others.
	}
	found.users.Add(1)
	s.mu.Unlock()

	var err error
	select {
	case <-found.opened:
		err = found.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		found.users.Done()
		return nil, err
	}
	return found, nil
}

// open attaches once for all callers. Left to itself, the SDK would attach once for each.
func (s *senders) open(path string, opening *sender) {
	defer close(opening.opened)
	ctx, cancel := context.WithTimeout(s.namespace.lifetime, callTimeout)
	defer cancel()
	if opening.err = opening.attach(ctx, s.namespace, path); opening.err != nil {
		s.retire(path, opening)
	}
}

func (s *sender) attach(ctx context.Context, namespace *namespace, path string) (err error) {
	if s.connection, err = namespace.connect(); err != nil {
		return err
	}
	if s.link, err = s.connection.client.NewSender(path, nil); err != nil {
		return err
	}
	_, err = s.link.NewMessageBatch(ctx, nil) // the one call that attaches and sends nothing
	return err
}

// retire has later callers open a new sender, and closes this one once its sends have ended.
func (s *senders) retire(path string, old *sender) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byEntity[path] != old {
		return
	}
	delete(s.byEntity, path)
	go func() {
		old.users.Wait()
		if old.connection != nil {
			old.connection.close()
		}
	}()
}

// close says goodbye on the connections that are open. The others end with the namespace.
func (s *senders) close() {
	s.mu.Lock()
	all := s.byEntity
	s.byEntity = map[string]*sender{}
	s.mu.Unlock()
	var closing sync.WaitGroup
	for _, sender := range all {
		select {
		case <-sender.opened:
			if sender.err == nil {
				closing.Go(sender.connection.close)
			}
		default:
		}
	}
	closing.Wait()
}
