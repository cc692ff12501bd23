package record

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALargeRecordReadsAsASmallOneWould(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("QUJD", largeRecord/4)
	for fields, shortCut := range map[string]bool{
		`"payload_base64": "LONG"`:                    true,
		`"payload": null, "payload_base64": "LONG"`:   true,
		`"payload": {"a": "LONG"} , "message_id": 7`:  true,
		`"payload": "\nLONG"`:                         true,
		`"payload_base64": "\/LONG\/\/\/"`:            false,
		`"payload_base64": ["LONG"]`:                  false,
		`"payload": "LONG", "payload_base64": "QUJD"`: false,
		`"payload": "LONG", "ticket": 7`:              false,
		`"payload": "LONG", "payload": 1`:             false,
	} {
		raw := []byte(`{"failed_message": {` + strings.Replace(fields, "LONG", long, 1) + `}, "failure": {"reason": "r"}}`)
		_, taken := parseLarge(raw)
		require.Equal(t, shortCut, taken, fields)
		want, wantErr := parse(raw)
		got, err := Parse(raw)
		require.Equal(t, fmt.Sprint(wantErr), fmt.Sprint(err), fields)
		require.Equal(t, want, got, fields)
	}
}
