//go:build services

package kafka_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

// kcat runs librdkafka's client, which shares no code with ours or with the fake cluster.
func (f *fixture) kcat(t *testing.T, input string, arguments ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), brokertest.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, "kcat", append([]string{"-q", "-b", f.settings.Brokers[0]}, arguments...)...)
	var complaints strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	require.NoError(t, err, "kcat must be installed, and succeed: %s", &complaints)
	return string(output)
}

func TestRecordsFromAnotherClientSurviveAReplay(t *testing.T) {
	t.Parallel()
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		t.Run(codec, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			body := strings.Repeat("\x08\x96\x01\xFF\xFE", 200)
			f.kcat(t, "k1:"+body+"\nk2:\n", "-P", "-t", deadLetterTopic, "-p", "0", "-K", ":", "-Z", "-z", codec,
				"-H", "a=1", "-H", "a=2", "-H", "null", "-H", "empty=", "-H", "kafka_dlt-original-topic=orders")
			opened := f.open(t)
			drain := brokertest.StartDrain(t, opened, nil)

			for attempt := range 2 {
				letter := drain.Next(t)
				require.Equal(t, []lazaret.Header{
					lazaret.StringHeader("a", "1"), lazaret.StringHeader("a", "2"), {Name: "null", Type: lazaret.TypeNull},
					lazaret.StringHeader("empty", ""), lazaret.StringHeader("kafka_dlt-original-topic", "orders"),
				}, letter.Message.Headers)
				letter.Origin.Partition = new(int32(5))
				require.NoError(t, publish(t.Context(), opened, workTopic, replayOf(letter, attempt)))
			}

			require.Equal(t,
				"k1 1000 "+body+" a=1,a=2,null=NULL,empty=,lazaret-replay-id=replay-0\n"+
					"k2 -1  a=1,a=2,null=NULL,empty=,lazaret-replay-id=replay-1\n",
				f.kcat(t, "", "-C", "-t", workTopic, "-p", "5", "-o", "0", "-c", "2", "-f", `%k %S %s %h\n`))
		})
	}
}
