package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lazaret-dlq/lazaret/consumer"
)

// backlog is how many fetched records pause a partition until half of them are done.
const backlog = 1000

// partition is the fetched records of one assignment. The transport's mutex guards it.
type partition struct {
	topicID [16]byte
	number  int32
	records []*kgo.Record
	// history is the first record's. Kafka has nowhere to keep it over a restart.
	history consumer.History
	// busy is set while the first record is in hand or waiting for its retry.
	busy   bool
	paused bool
}

func (t *transport) add(topicID [16]byte, number int32, records []*kgo.Record) {
	if len(records) == 0 {
		return
	}
	if t.partitions[number] == nil {
		t.partitions[number] = &partition{topicID: topicID, number: number}
	}
	p := t.partitions[number]
	if p.records = append(p.records, records...); len(p.records) >= backlog {
		t.setPaused(p, true)
	}
}

func (t *transport) setPaused(p *partition, paused bool) {
	if p.paused == paused {
		return
	}
	which := map[string][]int32{t.Topic: {p.number}}
	if p.paused = paused; paused {
		t.group.PauseFetchPartitions(which)
	} else {
		t.group.ResumeFetchPartitions(which)
	}
}

func (t *transport) forget(_ context.Context, client *kgo.Client, gone map[string][]int32) {
	t.change(func() {
		for _, number := range gone[t.Topic] {
			delete(t.partitions, number)
		}
		client.ResumeFetchPartitions(gone)
	})
}

func (t *transport) take(most int) (deliveries []consumer.Delivery, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.partitions {
		if !p.busy && len(p.records) > 0 && len(deliveries) < most {
			p.busy = true
			deliveries = append(deliveries, &delivery{transport: t, partition: p, record: p.records[0], history: p.history})
		}
	}
	err, t.fetchError = t.fetchError, nil
	return deliveries, err
}

// ifOwned does nothing to a partition that has been revoked: its next owner starts from the last commit.
func (t *transport) ifOwned(p *partition, apply func()) {
	t.change(func() {
		if t.partitions[p.number] == p {
			apply()
		}
	})
}

func (t *transport) advance(p *partition) {
	t.ifOwned(p, func() {
		t.group.MarkCommitRecords(p.records[0])
		p.records[0] = nil
		p.records, p.history, p.busy = p.records[1:], consumer.History{}, false
		if len(p.records) < backlog/2 {
			t.setPaused(p, false)
		}
	})
}

func (t *transport) delay(p *partition, after time.Duration, history consumer.History) {
	t.ifOwned(p, func() {
		p.history = history
		t.setPaused(p, true)
		time.AfterFunc(after, func() { t.change(func() { p.busy = false }) })
	})
}
