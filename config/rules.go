package config

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/lazaret-dlq/lazaret"
)

// Rule gives a class to the failures that match all the fields that it sets. Rules come before
// Lazaret's own knowledge, and the first that matches wins.
type Rule struct {
	// Reason, Type and Exception must be equal, in any case.
	Reason    string `yaml:"reason"`
	Type      string `yaml:"type"`
	Exception string `yaml:"exception"`
	// Error is a regular expression to find in the error's text or stack trace.
	Error string `yaml:"error"`

	Class lazaret.Class `yaml:"class"`
	// Why is shown on the case, and goes into its history.
	Why string `yaml:"why"`
}

func (r Rule) validate() error {
	switch {
	case r.Reason+r.Type+r.Exception+r.Error == "":
		return errors.New("set at least one of reason, type, exception and error")
	case !r.Class.Valid():
		return fmt.Errorf("class %q is not one of %v", r.Class, lazaret.Classes())
	}
	_, err := regexp.Compile(r.Error)
	return within("error", err)
}
