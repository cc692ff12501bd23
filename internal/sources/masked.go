package sources

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/jq"
	"github.com/lazaret-dlq/lazaret/internal/mask"
)

const (
	// shortestMasked is the length under which a value would match all over a text.
	shortestMasked = 4
	mostMasked     = 1000
	longestShown   = 1 << 20
)

var credentialHeader = regexp.MustCompile(`(?i)authorization|cookie|password|secret|token|api[_-]?key`)

// compileMask returns a program that gives the masked body, and then each value that it has hidden.
func compileMask(paths []string) (*jq.Program, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	for _, path := range paths {
		if program, err := jq.Compile(path); err != nil || program == nil {
			return nil, fmt.Errorf("%q is not a jq path, such as .customer.email", path)
		}
	}
	// .items[].card must pass over a body that has no items.
	return jq.Compile(`[path(((` + strings.Join(paths, `)?, (`) + `)?) | select(. != null))] as $paths
		| (reduce ($paths | sort_by(-length))[] as $path (.; setpath($path; "` + mask.Hidden + `"))),
		  (getpath($paths[]) | .. | strings, numbers)`)
}

// Masked is a message as those see it who have not asked for the whole of it.
type Masked struct {
	Headers []lazaret.Header
	body    *jq.Value
	// values are what the source's settings hide.
	values []string
}

// Masked applies the source's privacy settings. A nil source has the defaults.
func (s *Source) Masked(ctx context.Context, message lazaret.Message) (m Masked) {
	if s == nil {
		s = &Source{}
	}
	m.Headers = m.maskHeaders(message.Headers, s.Privacy.MaskHeaders, false)
	if s.maskBody != nil {
		// A body that the paths cannot be applied to is not shown.
		if body, err := jq.Parse(message.Body); err == nil {
			results, _ := s.maskBody.Run(ctx, body, 1+mostMasked)
			for i, result := range results {
				if i > 0 {
					m.values = append(m.values, result.Text())
				} else if len(message.Body) <= longestShown {
					m.body = &result
				}
			}
		}
	}
	m.values = slices.DeleteFunc(m.values, func(value string) bool { return len(value) < shortestMasked })
	slices.SortFunc(m.values, func(a, b string) int { return len(b) - len(a) })
	m.maskValues(m.Headers)
	return m
}

// MaskedText returns what hides the source's masked values in a text that is to be indexed.
func (s *Source) MaskedText(ctx context.Context, message lazaret.Message) func(string) string {
	if s.maskBody == nil && len(s.Privacy.MaskHeaders) == 0 {
		return func(text string) string { return text }
	}
	return s.Masked(ctx, message).hide
}

func (m *Masked) maskHeaders(headers []lazaret.Header, names []string, hidden bool) []lazaret.Header {
	headers = slices.Clone(headers)
	for i, h := range headers {
		hide := hidden || credentialHeader.MatchString(h.Name) || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, h.Name) })
		if headers[i].Items = m.maskHeaders(h.Items, names, hide); hide && h.Value != "" {
			m.values, headers[i].Value = append(m.values, h.Value), mask.Hidden
		}
	}
	return headers
}

// maskValues covers the headers in which a framework has quoted the error.
func (m Masked) maskValues(headers []lazaret.Header) {
	for i, h := range headers {
		if m.maskValues(h.Items); h.Type == lazaret.TypeString {
			headers[i].Value = m.Text(h.Value)
		}
	}
}

func (m Masked) hide(text string) string {
	for _, value := range m.values {
		text = strings.ReplaceAll(text, value, mask.Hidden)
	}
	return text
}

// Text masks credentials, card numbers, and any of the message's masked values that the text quotes.
func (m Masked) Text(text string) string { return mask.Text(m.hide(text)) }

// Body returns the masked body, or nothing where it cannot be shown.
func (m Masked) Body() string {
	if m.body == nil {
		return ""
	}
	return m.Text(string(m.body.JSON()))
}
