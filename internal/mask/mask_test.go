package mask_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/internal/mask"
)

func TestCredentialsAndCardNumbersAreHidden(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"dial amqp://shop:p@ss@mq:5672/ failed":                     "dial amqp://shop:***@mq:5672/ failed",
		"Endpoint=sb://x/;SharedAccessKey=abc+/=;EntityPath=q":      "Endpoint=sb://x/;SharedAccessKey=***;EntityPath=q",
		`{"password": "two words", "user": "al"}`:                   `{"password": "***", "user": "al"}`,
		`body was {\"api_key\":\"abc\"}`:                            `body was {\"api_key\":\"***\"}`,
		"Password='a b' and password: hunter2":                      "Password=*** and password: ***",
		"Authorization: Bearer abcdefgh.ijkl":                       "Authorization: Bearer ***",
		"GET /x?token=abc&page=2":                                   "GET /x?token=***&page=2",
		"jwt eyJhbGciOiJIUzI1NiJ9.e30.c2ln expired":                 "jwt *** expired",
		"card 4111 1111 1111 1111 declined, as was 378282246310005": "card *** declined, as was ***",
	} {
		require.Equal(t, want, mask.Text(text))
	}
}

func TestOrdinaryErrorsAreLeftAlone(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"unexpected token: } at line 3", "order 4111111111111112 at 1735819200000", "duplicate key=order_id", "GET http://host:8080/a@b",
	} {
		require.Equal(t, text, mask.Text(text))
	}
}
