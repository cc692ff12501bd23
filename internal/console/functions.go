package console

import (
	"html/template"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/present"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

// functions return text or data, never markup: the templates escape everything.
var functions = template.FuncMap{
	"states": lazaret.States, "classes": lazaret.Classes, "routes": lazaret.Routes, "planStates": lazaret.PlanStates, "fields": lazaret.Fields,
	"age": present.Age, "health": present.Health, "undrained": present.Undrained, "pace": present.Pace, "stops": present.Stops,
	"waives": present.Waives, "sample": present.Sample, "headers": present.FlatHeaders, "arrival": present.ArrivalTitle, "names": words.Names,
	"path": pathOf, "waves": wavesOf, "shares": sharesOf, "tone": tone, "filterBy": filterBy, "input": inputOf,
	"attestable": func() lazaret.Outcome { return lazaret.OutcomeUnverified },
	"spans":      func() []timeSpan { return spans },
	"number":     func(n int) string { return message.NewPrinter(language.English).Sprint(n) },
	"count":      words.Count,
	"words":      func(name string) string { return strings.ReplaceAll(name, "_", " ") },
	"iso":        func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
	"clip":       clip,
	"plain":      withoutCommands,
	"diff":       func(text string) []span { return colour(clip(maxShown, text), diffParts) },
	"stage":      func(state lazaret.State) int { return slices.Index(lazaret.States(), state) },
	"minus":      func(a, b int) int { return a - b },
}

// commandHint is how a refusal or a hazard tells the command line what to type.
var commandHint = regexp.MustCompile(" \\((--[a-z][^()]*|`lazaret [^`]*`)\\)|; `lazaret [^`]*`[a-z ]*$")

func withoutCommands(text string) string { return commandHint.ReplaceAllString(text, "") }

func clip(limit int, text string) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return present.Safe(strings.ReplaceAll(text, "\r\n", "\n"))
}

// tone names the colour of a state, an outcome, a verdict or a class.
func tone(name string) string {
	switch outcome := lazaret.Outcome(name); {
	case outcome.Failed(), slices.Contains([]string{"stopped", "inconsistent", "uncertain_effect"}, name):
		return "bad"
	case slices.Contains([]string{"resolved", "already_done", "done", "confirmed"}, name):
		return "good"
	case slices.Contains([]string{"running", "reprocessing", "repair_ready", "awaiting_attestation"}, name):
		return "busy"
	case outcome.Skipped() && outcome != lazaret.OutcomeNotRun, slices.Contains([]string{"quarantined", "investigating", "proposed", "paused"}, name):
		return "warn"
	}
	return "plain"
}

// filterBy returns the name of the filter on a field.
func filterBy(field lazaret.Field) string {
	if field == "version" {
		return "consumer_version"
	}
	return string(field)
}

// input is a labelled field of a form, with its value.
type input struct{ Label, Name, Value, Hint string }

func inputOf(values url.Values, name, label string, hint ...string) input {
	return input{label, name, values.Get(name), strings.Join(hint, " ")}
}
