package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/trailcount/trailcount/internal/output/page/document"
)

// Access says who is answered.
type Access struct {
	// OnlyLocalNames refuses a request for any other name than the machine's own. A web site that
	// points its name at 127.0.0.1 could otherwise read the page through a visitor's browser.
	OnlyLocalNames bool
	// Password is asked for with HTTP Basic, with any user name, unless it is "".
	Password string
}

var securityHeaders = map[string]string{
	"Content-Security-Policy":      document.Policy + "; frame-ancestors 'none'",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "no-referrer",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

func (a Access) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		switch {
		case a.OnlyLocalNames && !isLocal(r.Host):
			http.Error(w, "The Host header is not local. Open this page as localhost or 127.0.0.1, "+
				"or have your proxy send that name.", http.StatusForbidden)
		case a.Password != "" && !a.hasPassword(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="trailcount", charset="UTF-8"`)
			http.Error(w, "This page needs its password, with any user name.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLocal(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}

// hasPassword compares hashes, so that the time it takes says nothing of the password, not even its length.
func (a Access) hasPassword(r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	given := sha256.Sum256([]byte(password))
	wanted := sha256.Sum256([]byte(a.Password))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}
