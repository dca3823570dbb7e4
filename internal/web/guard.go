package web

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// contentPolicy lets the page load only its own files, and keeps its scripts from making HTML of any text.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const cookieLife = 400 * 24 * time.Hour // the longest that browsers allow

// A guard decides who gets an answer.
type guard struct {
	names  []string // that the server goes by, besides its addresses
	token  string   // "" if none is needed
	cookie string   // its name has the port, since browsers do not keep cookies apart by that
}

func (g guard) around(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		switch {
		case !g.isOwnHost(r):
			http.Error(w, "fleet web does not go by that name. Open the URL that it printed, or start it with --listen NAME:PORT.",
				http.StatusForbidden)
		case !g.hasToken(r):
			header.Set("WWW-Authenticate", `Bearer realm="fleet web"`)
			http.Error(w, "This needs a token. Open the URL that fleet web printed, or send the token as a bearer token.",
				http.StatusUnauthorized)
		default:
			g.rememberToken(w, r)
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnHost keeps out a web site that has pointed its own name at this address. Any port will do, as behind 'ssh -L'.
func (g guard) isOwnHost(r *http.Request) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	if ip := net.ParseIP(name); ip != nil {
		reached, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		return ip.IsLoopback() || reached != nil && reached.IP.Equal(ip)
	}
	return slices.ContainsFunc(g.names, func(own string) bool {
		return strings.EqualFold(strings.TrimSuffix(own, "."), strings.TrimSuffix(name, "."))
	})
}

func (g guard) hasToken(r *http.Request) bool {
	offered := []string{r.URL.Query().Get("token")}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		offered = append(offered, token)
	}
	for _, cookie := range r.CookiesNamed(g.cookie) {
		offered = append(offered, cookie.Value)
	}
	return g.token == "" || slices.ContainsFunc(offered, func(token string) bool {
		return subtle.ConstantTimeCompare([]byte(token), []byte(g.token)) == 1
	})
}

// rememberToken lets the page ask on with no token in its address, where passers-by could read it.
func (g guard) rememberToken(w http.ResponseWriter, r *http.Request) {
	if g.token != "" && r.URL.Path == "/" {
		http.SetCookie(w, &http.Cookie{
			Name: g.cookie, Value: g.token, Path: "/", MaxAge: int(cookieLife.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		})
	}
}
