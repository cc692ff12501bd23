package api

import (
	"net/http"

	"github.com/lazaret-dlq/lazaret/internal/hooks"
)

// followLink takes no token: the link's own secret is the credential, for one call about one case.
func (s *server) followLink(w http.ResponseWriter, r *http.Request) {
	request, err := hooks.Links{Store: s.ops.Store}.Fetch(r.Context(), r.PathValue("secret"))
	if err != nil {
		s.fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(request)
}
