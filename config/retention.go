package config

import (
	"errors"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Retention is how long a case keeps its evidence after it has closed. An open case keeps all of it.
type Retention struct {
	// Message covers the body and the headers. The default is 30 days.
	Message lazaret.Duration `yaml:"message"`
	// Record covers notes, verdicts' evidence, ids and the business key. The default is seven years.
	Record lazaret.Duration `yaml:"record"`
}

func (r Retention) withDefaults() Retention {
	const day = 24 * time.Hour
	orDefault(&r.Record, 7*366*day)
	orDefault(&r.Message, min(30*day, r.Record.Std()))
	return r
}

func (r Retention) validate() error {
	if r.Message < 0 || r.Record < r.Message {
		return errors.New("message must be positive, and record at least as long")
	}
	return nil
}

// Privacy says who sees what of a source's messages. A replay always sends the original.
type Privacy struct {
	// MaskPaths are jq paths into the body. With any, readers see the body with those masked.
	MaskPaths []string `yaml:"mask_paths"`
	// MaskHeaders are names, in any case, beside those that usually hold credentials.
	MaskHeaders []string `yaml:"mask_headers"`
	// RevealTo is the team that may see whole bodies. The default is every operator.
	RevealTo string `yaml:"reveal_to"`
}
