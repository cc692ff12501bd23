package consumer

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// FromHTTP marks the result of client.Do(request). It is nil for 2xx, and leaves the body alone.
// A POST or PATCH with no Idempotency-Key that may have arrived is Uncertain.
func FromHTTP(request *http.Request, response *http.Response, err error) error {
	unanswered := Transient
	if (request.Method == http.MethodPost || request.Method == http.MethodPatch) && request.Header.Get("Idempotency-Key") == "" {
		unanswered = Uncertain
	}
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // The address may hold a secret.
		}
		err = fmt.Errorf("%s %s: %w", request.Method, request.URL.Host, err)
		if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
			return Transient(err)
		}
		return unanswered(err)
	}
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	cause := fmt.Errorf("%s %s: HTTP %d %s", request.Method, request.URL.Host, status, http.StatusText(status))
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return Unauthorized(cause)
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return RetryAfter(retryAfter(response.Header.Get("Retry-After")), cause)
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return unanswered(cause)
	}
	if status/100 == 4 {
		return Permanent("http_"+strconv.Itoa(status), cause)
	}
	return cause
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
