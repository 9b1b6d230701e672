package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// policy lets the page load only its own files, and forbids turning any string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard sets the headers of every answer, and refuses requests made under a foreign name.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		// Prometheus may know a host by any name, and metrics on the network are public already.
		public := r.URL.Path == "/metrics" && !s.address().IP.IsLoopback()
		if !public && !s.isOwnHost(r.Host) {
			http.Error(w, "envd does not answer to this host name. Use its IP address, localhost, or the name in its listen setting.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isOwnHost keeps out a site that has pointed its own name at this address. An IP address cannot
// be pointed elsewhere. The port is ignored, so that tunnels work.
func (s *Server) isOwnHost(header string) bool {
	host := strings.TrimSuffix((&url.URL{Host: header}).Hostname(), ".")
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	for _, own := range []string{"localhost", s.site.Hostname, s.named} {
		if own != "" && strings.EqualFold(host, own) {
			return true
		}
	}
	return false
}

// private asks for the token. A cookie would not do: browsers send those to every port of a host,
// and so to other users' servers.
func (s *Server) private(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, inHeader := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !inHeader {
			given = r.URL.Query().Get("token")
		}
		if subtle.ConstantTimeCompare([]byte(given), []byte(s.site.Token)) != 1 && !hmac.Equal([]byte(given), s.sessionKey()) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="envd"`)
			http.Error(w, "This page needs the token in its link. Run `envd link` on the host, with sudo for the system's daemon.", http.StatusUnauthorized)
			return
		}
		next(w, r)
	})
}

// sessionKey is what an open page sends in place of the token: the token's HMAC of this server's nonce.
// So whoever takes the port while the daemon is down learns nothing that a later daemon accepts.
func (s *Server) sessionKey() []byte {
	mac := hmac.New(sha256.New, []byte(s.site.Token))
	mac.Write([]byte(s.nonce))
	return hex.AppendEncode(nil, mac.Sum(nil))
}
