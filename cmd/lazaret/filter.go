package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret"
)

func addFilterFlags(cmd *cobra.Command, f *lazaret.Filter) {
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, flag := range []struct {
		into        *string
		name, usage string
	}{
		{&f.Source, "source", "cases of this source"},
		{(*string)(&f.State), "state", fmt.Sprintf("cases in this state: %v", lazaret.States())},
		{&f.Group, "group", "cases of this group"},
		{&f.MessageID, "message-id", "cases with this message id"},
		{&f.Type, "type", "cases with this message type"},
		{(*string)(&f.Class), "class", fmt.Sprintf("cases of this class: %v", lazaret.Classes())},
		{&f.Contract, "contract", "cases with this contract"},
		{&f.Exception, "exception", "cases with this exception type"},
		{&f.Consumer, "consumer", "cases that failed in this consumer"},
		{&f.Reason, "reason", "cases with exactly this reason"},
		{&f.ConsumerVersion, "consumer-version", "cases that failed in this version"},
		{&f.BusinessKey, "business-key", "cases with this business key"},
		{&f.OrderedWith, "ordered-with", "open cases with the ordering key of this case"},
		{&f.Search, "search", "cases with this text in their error, reason, type, ids or business key"},
		{&f.Where, "where", "cases whose body passes this jq test"},
	} {
		flags.Var(filled{flag.into}, flag.name, flag.usage)
	}
	flags.BoolVar(&f.Open, "open", false, "cases that are not closed")
	flags.Var(moment{&f.Since}, "since", "cases opened at or after: 2027-01-02T15:04:05Z, 2027-01-02 (UTC), or 2h for two hours ago")
	flags.Var(moment{&f.Until}, "until", "cases opened before")
}

// filled is a flag that refuses empty text: an unset shell variable must not widen a selection.
type filled struct{ into *string }

func (f filled) Type() string   { return "string" }
func (f filled) String() string { return *f.into }

func (f filled) Set(text string) error {
	if *f.into = text; text == "" {
		return errors.New("it is empty")
	}
	return nil
}

type moment struct{ into *time.Time }

func (m moment) Type() string   { return "time" }
func (m moment) String() string { return "" }

func (m moment) Set(text string) (err error) {
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		*m.into = time.Now().Add(-ago)
		return nil
	}
	// The second layout is the one that Lazaret prints.
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if *m.into, err = time.Parse(layout, text); err == nil {
			return nil
		}
	}
	return errors.New("write a time with its zone (2027-01-02T15:04:05Z), a date (2027-01-02), or how long ago (90m, 48h)")
}
