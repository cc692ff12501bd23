package sqs

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

// These tests only open and resolve, which touch no network.

const site = "https://sqs.eu-west-1.amazonaws.com"

func openQueue(t *testing.T, settings config.SQS) *queue {
	t.Helper()
	opened, err := open(config.Source{Brokers: config.Brokers{SQS: &settings}})
	require.NoError(t, err)
	q, ok := opened.(*queue)
	require.True(t, ok)
	return q
}

func TestTheQueueURLGivesTheRegionAndAnyUnusualEndpoint(t *testing.T) {
	t.Parallel()
	for site, want := range map[string]struct {
		region      string
		ownEndpoint bool
	}{
		site: {"eu-west-1", false},
		"https://sqs.cn-north-1.amazonaws.com.cn":            {"cn-north-1", false},
		"https://eu-west-2.queue.amazonaws.com":              {"eu-west-2", false},
		"https://sqs-fips.us-gov-west-1.amazonaws.com":       {"us-gov-west-1", true},
		"https://vpce-1-a.sqs.ap-south-1.vpce.amazonaws.com": {"ap-south-1", true},
		"http://sqs.test:4566":                               {"us-east-1", true},
	} {
		options := openQueue(t, config.SQS{QueueURL: site + "/1/dlq"}).client.Options()
		require.Equal(t, want.region, options.Region)
		require.Equal(t, want.ownEndpoint, options.BaseEndpoint != nil && *options.BaseEndpoint == site, site)
	}
	options := openQueue(t, config.SQS{QueueURL: site + "/1/dlq", Region: "r", Endpoint: "http://sqs.test"}).client.Options()
	require.Equal(t, []string{"r", "http://sqs.test"}, []string{options.Region, *options.BaseEndpoint})
}

func TestOnlyTheSettingsCanNameAnotherAccount(t *testing.T) {
	t.Parallel()
	q := openQueue(t, config.SQS{QueueURL: site + "/1/dlq"})

	own, err := q.Resolve(lazaret.Origin{Broker: kind, Address: "orders"}, config.Target{})
	require.NoError(t, err)
	require.Equal(t, "sqs:"+site+"/1/orders", own.Name)
	other, err := q.Resolve(lazaret.Origin{}, config.Target{Queue: site + "/2/orders"})
	require.NoError(t, err)
	require.Equal(t, []string{"sqs:" + site + "/2/orders", "orders"}, []string{other.Name, other.Address})

	_, err = q.Resolve(lazaret.Origin{Broker: kind, Address: site + "/2/orders"}, config.Target{})
	require.ErrorContains(t, err, "replay_to")
	for want, target := range map[string]config.Target{
		"not a topic": {Topic: "orders"}, "itself": {Queue: "dlq"}, "its URL on": {Queue: "https://sqs.test/1/orders"},
	} {
		_, err := q.Resolve(lazaret.Origin{}, target)
		require.ErrorContains(t, err, want)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for want, settings := range map[string]config.SQS{
		"queue_url is required": {},
		"not of the form":       {QueueURL: "arn:aws:sqs:eu-west-1:1:dlq"},
		"origin_queue":          {QueueURL: site + "/1/dlq", OriginQueue: "dlq"},
		"visibility_timeout":    {QueueURL: site + "/1/dlq", VisibilityTimeout: 1},
	} {
		source := config.Source{Name: "orders", Brokers: config.Brokers{SQS: &settings}}
		_, err := config.Config{Sources: []config.Source{source}}.Complete()
		if err == nil {
			_, err = open(source)
		}
		require.ErrorContains(t, err, want)
	}
}
