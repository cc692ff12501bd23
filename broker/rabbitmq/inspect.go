package rabbitmq

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// Peek implements broker.Peeker. It only counts, since a message that is read and put back loses
// one of its deliveries. The count leaves out what a consumer holds.
func (s *source) Peek(ctx context.Context, _ func(lazaret.DeadLetter) bool) (broker.Backlog, error) {
	var queue amqp.Queue
	err := s.server.session(ctx, nil, func(conn *connection) (err error) {
		queue, err = conn.describeQueue(s.queue)
		return err
	})
	if err != nil {
		return broker.Backlog{}, fmt.Errorf("count %s: %w", s.queue, err)
	}
	return broker.Backlog{Count: int64(queue.Messages), CountOnly: true}, nil
}

// Inspect implements broker.Inspector. It tells how a replay that fails again could go unseen.
// Without the management plugin's answer it assumes the worst, and does not fail.
func (s *source) Inspect(ctx context.Context, to broker.Destination) (broker.Traits, error) {
	hazard := "An exchange may route the message to no queue, or to consumers that have already handled it."
	if to.Target.Queue != "" {
		hazard = s.secondDeathHazard(ctx, to.Target.Queue)
	}
	if hazard == "" {
		return broker.Traits{}, nil
	}
	return broker.Traits{Hazards: []string{hazard}}, nil
}

func (s *source) secondDeathHazard(ctx context.Context, queue string) string {
	keyHazard := fmt.Sprintf("A replay whose routing key is unknown, or may be the name of another queue, arrives with the key %q. "+
		"If it is rejected again and the dead-letter exchange has no binding for that key, RabbitMQ drops it and the case stays open.", queue)
	if s.management == nil {
		return keyHazard
	}
	settings, err := s.management.queue(ctx, queue)
	if err != nil {
		return keyHazard
	}
	exchange, hasExchange := settings.setting("dead-letter-exchange").(string)
	if !hasExchange {
		return fmt.Sprintf("%s has no dead-letter exchange: RabbitMQ drops a replay that the consumer rejects, and the case stays open.", queue)
	}
	if settings.setting("dead-letter-routing-key") != nil {
		return ""
	}
	if kind, _ := s.management.exchangeType(ctx, exchange); kind == amqp.ExchangeFanout || kind == amqp.ExchangeHeaders {
		return ""
	}
	return keyHazard
}
