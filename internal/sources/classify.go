package sources

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/triage"
)

type rule struct {
	config.Rule
	pattern *regexp.Regexp
}

func compileRules(settings []config.Rule) (rules []rule) {
	for _, r := range settings {
		rules = append(rules, rule{r, regexp.MustCompile(r.Error)}) // The settings were validated.
	}
	return rules
}

func (r rule) matches(letter lazaret.DeadLetter) bool {
	f := letter.Failure
	equal := func(want, got string) bool { return want == "" || strings.EqualFold(want, got) }
	return (equal(r.Reason, f.Reason) || equal(r.Reason, f.BrokerReason)) && equal(r.Type, letter.Message.Type) && equal(r.Exception, f.ExceptionType) &&
		(r.pattern.MatchString(f.Description) || r.pattern.MatchString(f.StackTrace))
}

// Classify applies the source's rules, and then the built-in knowledge. A nil source has no rules.
func (s *Source) Classify(letter lazaret.DeadLetter) (class lazaret.Class, why string, by lazaret.Authority) {
	if s != nil {
		for i, r := range s.rules {
			if r.matches(letter) {
				return r.Class, strings.TrimSuffix(fmt.Sprintf("rule %d of the source matches: %s", i+1, r.Why), ": "), lazaret.ByRule
			}
		}
	}
	class, why = triage.Classify(letter.Failure)
	return class, why, lazaret.BuiltIn
}

// Investigate calls the investigate hook once. Its answer is text, or JSON that may give a class too.
func (s *Source) Investigate(ctx context.Context, call lazaret.Call) (class lazaret.Class, findings string, _ error) {
	answer, err := s.caller.Run(ctx, s.Hooks.Investigate, call)
	var reply struct {
		Class    lazaret.Class `json:"class"`
		Findings string        `json:"findings"`
	}
	if json.Unmarshal([]byte(answer), &reply) != nil || reply.Class == "" && reply.Findings == "" {
		return "", answer, err
	}
	if err == nil && reply.Class != "" && !reply.Class.Valid() {
		err = fmt.Errorf("the class %.40q is not one of %v", reply.Class, lazaret.Classes())
	}
	return reply.Class, reply.Findings, err
}
