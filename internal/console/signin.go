package console

import (
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

const (
	cookieName   = "lazaret"
	signInLasts  = 12 * time.Hour
	oneTimeLasts = time.Hour
)

// signIn keeps a token on the server. Browsers send a cookie to every port of a host, so the
// cookie is only a key to this.
type signIn struct {
	token   string
	expires time.Time
	oneTime bool
	notice  atomic.Pointer[string]
}

func (s *signIn) takeNotice() string {
	if s != nil {
		if notice := s.notice.Swap(nil); notice != nil {
			return *notice
		}
	}
	return ""
}

type signIns struct {
	mu    sync.Mutex
	byKey map[string]*signIn
}

func (s *signIns) add(in *signIn) (key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey = map[string]*signIn{}
	}
	maps.DeleteFunc(s.byKey, func(_ string, old *signIn) bool { return time.Now().After(old.expires) })
	key = rand.Text()
	s.byKey[key] = in
	return key
}

// find returns a sign-in of that sort, or one with no token. It uses a one-time one up.
func (s *signIns) find(key string, oneTime bool) *signIn {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.byKey[key]
	if in == nil || in.oneTime != oneTime || time.Now().After(in.expires) {
		return &signIn{}
	}
	if oneTime {
		delete(s.byKey, key)
	}
	return in
}

func (s *signIns) remove(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byKey, key)
}

// SignInPath returns a path that signs the token's holder in, once and within an hour.
func (c *Console) SignInPath(token string) string {
	return "/sign-in?code=" + c.signIns.add(&signIn{token: token, expires: time.Now().Add(oneTimeLasts), oneTime: true})
}

func keyOf(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

// signedIn checks the token at every request, so that revoking it ends its sign-ins.
func (c *Console) signedIn(serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, signIn: c.signIns.find(keyOf(r), false)}
		v.as = c.ops.As(v.signIn.token)
		var err error
		if v.who, err = v.as.Reader(v.ctx()); errors.Is(err, lazaret.ErrUnauthenticated) {
			query := ""
			if r.Method == http.MethodGet && r.URL.Path != "/" {
				query = "?" + url.Values{"next": {r.URL.RequestURI()}}.Encode()
			}
			http.Redirect(w, r, "/sign-in"+query, http.StatusSeeOther)
			return
		}
		if err == nil {
			err = serve(v)
		}
		if err != nil {
			c.fail(v, err)
		}
	}
}

type signInForm struct {
	Next, Problem string
	HasProvider   bool
}

func (c *Console) askForToken(v *visit, problem string) {
	if err := render(v, "signin.html", Frame{Title: "Sign in"}, signInForm{v.r.FormValue("next"), problem, c.ops.SignIn.ForBrowsers()}); err != nil {
		c.fail(v, err)
	}
}

func (c *Console) offerSignIn(w http.ResponseWriter, r *http.Request) {
	v, code := &visit{w: w, r: r}, r.FormValue("code")
	if code == "" {
		c.askForToken(v, "")
	} else if in := c.signIns.find(code, true); in.token == "" {
		c.askForToken(v, "That link has been used, or is more than an hour old. Sign in with a token.")
	} else {
		c.admit(v, in.token)
	}
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	c.admit(&visit{w: w, r: r}, strings.TrimSpace(r.PostFormValue("token")))
}

// ownPath matches what no browser reads as the address of another site.
var ownPath = regexp.MustCompile(`^/[a-z][^\\]*$`)

func (c *Console) admit(v *visit, token string) {
	if _, err := c.ops.As(token).Reader(v.ctx()); err != nil {
		if message, err := v.refusal(err); err != nil {
			c.fail(v, err)
		} else {
			c.askForToken(v, message)
		}
		return
	}
	c.signIns.remove(keyOf(v.r))
	setCookie(v.w, v.r, cookieName, c.signIns.add(&signIn{token: token, expires: time.Now().Add(signInLasts)}), signInLasts)
	next := v.r.FormValue("next")
	if !ownPath.MatchString(next) {
		next = "/"
	}
	http.Redirect(v.w, v.r, next, http.StatusSeeOther)
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	c.signIns.remove(keyOf(r))
	setCookie(w, r, cookieName, "", -time.Second)
	http.Redirect(w, r, "/sign-in", http.StatusSeeOther)
}

func setCookie(w http.ResponseWriter, r *http.Request, name, value string, lasts time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(lasts.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}
