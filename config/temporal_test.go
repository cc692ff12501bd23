package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATaskQueueNeedsOneTargetAndAnAddressForItsLinks(t *testing.T) {
	for problem, c := range map[string]struct {
		target    Temporal
		publicURL string
	}{
		"give a task_queue":                {Temporal{Activity: "A"}, "https://a.test"},
		"either an activity or a workflow": {Temporal{Namespace: "n", TaskQueue: "q", Activity: "A", Workflow: "W"}, "https://a.test"},
		"is Lazaret's own":                 {Temporal{Namespace: "n", TaskQueue: "lazaret", Workflow: "Case"}, "https://a.test"},
		"give the namespace":               {Temporal{TaskQueue: "q", Activity: "A"}, "https://a.test"},
		"set public_url":                   {Temporal{Namespace: "n", TaskQueue: "q", Activity: "A"}, ""},
		"with no user":                     {Temporal{Namespace: "n", TaskQueue: "q", Activity: "A"}, "https://user:secret@a.test"},
	} {
		_, err := Config{PublicURL: c.publicURL, Sources: []Source{{Name: "s", Hooks: Hooks{Closed: &Hook{Temporal: &c.target}}}}}.Complete()
		require.ErrorContains(t, err, problem)
	}
}
