package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// Temporal is an activity or a workflow on a team's own task queue: exactly one of the two.
type Temporal struct {
	// Namespace must be on Lazaret's server, and open to its credentials. It has no default, since
	// whoever can read it can fetch the messages of the calls under way.
	Namespace string `yaml:"namespace"`
	TaskQueue string `yaml:"task_queue"`
	Activity  string `yaml:"activity"`
	Workflow  string `yaml:"workflow"`
}

// String names the target to approvers. Any change to the target changes it.
func (t Temporal) String() string {
	name := fmt.Sprintf("the activity %q", t.Activity)
	if t.Workflow != "" {
		name = fmt.Sprintf("the workflow %q", t.Workflow)
	}
	return fmt.Sprintf("%s on task queue %q in namespace %q", name, t.TaskQueue, t.Namespace)
}

func (t *Temporal) validate() error {
	switch {
	case t == nil:
		return nil
	case t.TaskQueue == "" || !exactlyOne(t.Activity != "", t.Workflow != ""):
		return errors.New("give a task_queue, and either an activity or a workflow")
	case t.Namespace == "":
		return errors.New("give the namespace of the team's worker")
	case t.TaskQueue == "lazaret" || t.TaskQueue == "lazaret-calls":
		return fmt.Errorf("the task queue %q is Lazaret's own; name the one that the team's worker polls", t.TaskQueue)
	}
	return nil
}

// UsesTaskQueues reports whether any of the source's verifiers and hooks is on a team's task queue.
func (s Source) UsesTaskQueues() bool {
	hooks := []*Hook{s.Hooks.Rehearse, s.Hooks.Investigate, s.Hooks.Closed}
	for _, route := range lazaret.Routes() {
		if verifier := s.VerifierFor(route); verifier != nil && verifier.Temporal != nil {
			return true
		}
		hooks = append(hooks, s.Hooks.For(route))
	}
	return slices.ContainsFunc(hooks, func(h *Hook) bool { return h != nil && h.Temporal != nil })
}

func (c Config) validatePublicURL() error {
	if i := slices.IndexFunc(c.Sources, Source.UsesTaskQueues); i >= 0 && c.PublicURL == "" {
		return fmt.Errorf("source %q has a verifier or hook on a task queue, whose worker fetches messages from Lazaret; "+
			"set public_url to the address at which it reaches the API", c.Sources[i].Name)
	}
	if validateURL(c.PublicURL) != nil || strings.ContainsAny(c.PublicURL, "@?#") {
		return errors.New("public_url must be an address such as https://lazaret.example.com, with no user or query")
	}
	return nil
}
