package console

import (
	"net/http"
	"net/url"
	"time"

	"github.com/lazaret-dlq/lazaret/internal/signin"
)

const (
	attemptCookie = "lazaret-attempt"
	attemptLasts  = 10 * time.Minute
)

// leaveForProvider keeps the attempt in the browser, so that strangers can make the server hold nothing.
func (c *Console) leaveForProvider(w http.ResponseWriter, r *http.Request) {
	address, attempt, err := c.ops.SignIn.Begin(r.Context())
	if err != nil {
		c.fail(&visit{w: w, r: r}, err)
		return
	}
	setCookie(w, r, attemptCookie, url.Values{"attempt": {string(attempt)}, "next": {r.FormValue("next")}}.Encode(), attemptLasts)
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (c *Console) returnFromProvider(w http.ResponseWriter, r *http.Request) {
	var kept url.Values
	if cookie, err := r.Cookie(attemptCookie); err == nil {
		kept, _ = url.ParseQuery(cookie.Value) // A damaged one matches no state.
	}
	setCookie(w, r, attemptCookie, "", -time.Second)
	v := &visit{w: w, r: r}
	credential, err := c.ops.SignIn.Finish(r.Context(), signin.Attempt(kept.Get("attempt")), r.FormValue("state"), r.FormValue("code"))
	r.Form.Set("next", kept.Get("next"))
	if err != nil {
		v.status = http.StatusUnauthorized
		c.askForToken(v, err.Error())
		return
	}
	c.admit(v, credential)
}
