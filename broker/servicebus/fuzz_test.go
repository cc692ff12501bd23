package servicebus

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAConnectionStringGivesAHostOrARefusal(f *testing.F) {
	f.Add("Endpoint=sb://shop.servicebus.windows.net/;SharedAccessKeyName=k;SharedAccessKey=s=;UseDevelopmentEmulator=true")
	f.Fuzz(func(t *testing.T, text string) {
		if host, _, err := parseConnectionString(text); err == nil {
			require.NotEmpty(t, host)
		}
	})
}
