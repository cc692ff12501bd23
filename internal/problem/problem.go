// Package problem maps refusals to HTTP statuses and back, for the API and its client.
package problem

import (
	"errors"
	"net/http"

	"github.com/lazaret-dlq/lazaret"
)

var kinds = []struct {
	kind   error
	status int
}{
	{lazaret.ErrInvalid, http.StatusBadRequest},
	{lazaret.ErrInvalid, http.StatusUnprocessableEntity},
	{lazaret.ErrUnauthenticated, http.StatusUnauthorized},
	{lazaret.ErrForbidden, http.StatusForbidden},
	{lazaret.ErrNotFound, http.StatusNotFound},
	{lazaret.ErrConflict, http.StatusConflict},
	{lazaret.ErrTooLarge, http.StatusRequestEntityTooLarge},
	{lazaret.ErrTooFast, http.StatusTooManyRequests},
	{lazaret.ErrUnavailable, http.StatusServiceUnavailable},
}

// Status returns the status of a refusal, and 500 for any other error.
func Status(err error) int {
	for _, k := range kinds {
		if errors.Is(err, k.kind) {
			return k.status
		}
	}
	return http.StatusInternalServerError
}

// Kind returns the kind of refusal that a status stands for.
func Kind(status int) error {
	for _, k := range kinds {
		if k.status == status {
			return k.kind
		}
	}
	if status >= http.StatusInternalServerError {
		return lazaret.ErrUnavailable
	}
	return lazaret.ErrInvalid
}
