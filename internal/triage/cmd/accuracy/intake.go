package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
)

const batchSize = 500

// intake groups dead letters by reporting them to a running Lazaret and reading their cases back.
type intake struct {
	client *client.Client
	source string
}

func (in intake) group(ctx context.Context, letters []lazaret.DeadLetter) ([]string, error) {
	// A type of its own keeps this set's cases apart from those of other sets and earlier runs.
	messageType := "LogLine-" + rand.Text()
	for i := range letters {
		letters[i].Message.Type, letters[i].Message.ID = messageType, fmt.Sprintf("%s-%d", messageType, i)
	}
	for batch := range slices.Chunk(letters, batchSize) {
		if _, err := in.client.Report(ctx, in.source, batch...); err != nil {
			return nil, fmt.Errorf("report: %w", err)
		}
	}
	groupOf, err := in.groupsByMessage(ctx, messageType)
	if err != nil {
		return nil, fmt.Errorf("list cases: %w", err)
	}
	groups := make([]string, len(letters))
	for i, letter := range letters {
		if groups[i] = groupOf[letter.Message.ID]; groups[i] == "" {
			return nil, fmt.Errorf("message %s was accepted but has no case", letter.Message.ID)
		}
	}
	return groups, nil
}

func (in intake) groupsByMessage(ctx context.Context, messageType string) (map[string]string, error) {
	groups := map[string]string{}
	for page := (lazaret.Page{Limit: lazaret.MaxPage}); ; {
		cases, err := in.client.Cases(ctx, lazaret.Filter{Source: in.source, Type: messageType}, page)
		if err != nil {
			return nil, err
		}
		for _, c := range cases.Items {
			groups[c.MessageID] = c.Group
		}
		if page.After = cases.Next; page.After == "" {
			return groups, nil
		}
	}
}
