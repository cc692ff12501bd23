package triage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

// ownSentences lists every explanation that the tables hold.
func ownSentences() map[string]bool {
	sentences := map[string]bool{whyUnanswered: true, whyUnknown: true}
	for _, signs := range []map[string]*sign{phraseSigns, exceptionSigns, codeSigns} {
		for _, s := range signs {
			if s != nil {
				sentences[s.why] = true
			}
		}
	}
	for _, s := range statusSigns {
		sentences[s.why] = true
	}
	for _, reason := range brokerReasons {
		sentences[reason.why] = true
	}
	return sentences
}

func FuzzFailure(f *testing.F) {
	f.Add("HTTP_503", `“é” 订单 {"code":"a\"b"} k=(v) [::1]:80 'open`, "a ---> b:\n at c.d(e)\nCaused by: f\n\tSuppressed: g")
	f.Add("", "panic: x\n\ngoroutine 1 [running]:\npanic()\n\t/a.go:1\nmain.f.func1()\n\t/a.go:2", "    at async f (/a.js:1:2)")
	f.Add("timeout", "Traceback (most recent call last):\n  File \"a.py\", line 1, in pay\n    x\nKeyError: 'secret'", "")
	sentences := ownSentences()
	f.Fuzz(func(t *testing.T, reason, description, stack string) {
		failure := lazaret.Failure{Reason: reason, Description: description, StackTrace: stack}
		class, why := Classify(failure)
		require.True(t, class.Valid())
		require.True(t, sentences[why], "%q is not from a table, and so may quote the error", why)
		require.Regexp(t, `^g-[0-9a-f]{12}$`, Group("orders", lazaret.DeadLetter{Failure: failure}))
	})
}

func TestEveryPhraseGivesItsClass(t *testing.T) {
	for _, m := range meanings {
		for _, text := range append(entries(m.phrases), entries(m.exceptions)...) {
			class, why := Classify(lazaret.Failure{Description: text})
			require.Equal(t, m.class, class, "%s: %s", text, why)
		}
	}
}
