package jq_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/internal/jq"
)

func run(t *testing.T, text, input string) (string, error) {
	t.Helper()
	program, err := jq.Compile(text)
	require.NoError(t, err)
	value, err := jq.Parse([]byte(input))
	require.NoError(t, err)
	results, err := program.Run(t.Context(), value, 1)
	if err != nil {
		return "", err
	}
	return string(results[0].JSON()), nil
}

func TestNumbersThatAProgramLeavesAloneKeepTheirDigits(t *testing.T) {
	t.Parallel()
	got, err := run(t, `.v = 2`, "\uFEFF"+`{"id": 123456789012345678901234567890, "price": 1.10, "text": "<é>", "v": 1}`)
	require.NoError(t, err)
	require.Equal(t, `{"id":123456789012345678901234567890,"price":1.10,"text":"<é>","v":2}`, got) //nolint:testifylint // The digits are the point.
}

func TestAProgramCannotRunAwayOrSeeTheEnvironment(t *testing.T) {
	t.Setenv("LAZARET_MASTER_KEY", "secret")
	got, err := run(t, `[env, $ENV]`, `1`)
	require.NoError(t, err)
	require.Equal(t, `[{},{}]`, got)

	_, err = run(t, `last(repeat(1))`, `1`)
	require.ErrorContains(t, err, "ran for over")
	_, err = run(t, `[range(1e9) | "x" * 1000000]`, `1`)
	require.Regexp(t, "MiB of memory|ran for over", err)
}

func TestOnlyOneWholeValueIsJSON(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"", "{", "1 2", "{} x", "<a/>", "{\"name\": \"caf\xe9\"}"} {
		_, err := jq.Parse([]byte(body))
		require.ErrorIs(t, err, jq.ErrNotJSON, body)
	}
}
