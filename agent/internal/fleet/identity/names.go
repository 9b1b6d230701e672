package identity

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const (
	// DefaultPort is cfengine's, as registered with IANA.
	DefaultPort = 5308

	fingerprintPrefix = "sha256-"
	maxNameBytes      = 200
)

// Fingerprint is "sha256-" and the digest of a public key in lower-case hex. It is safe as a file's
// name, and as a word of a policy.
type Fingerprint string

// FingerprintOf digests a certificate's SubjectPublicKeyInfo.
func FingerprintOf(certificate *x509.Certificate) Fingerprint {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return Fingerprint(fingerprintPrefix + hex.EncodeToString(sum[:]))
}

// ParseFingerprint reads a whole fingerprint, in any letter case.
func ParseFingerprint(text string) (Fingerprint, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	digits, ok := strings.CutPrefix(lower, fingerprintPrefix)
	if sum, err := hex.DecodeString(digits); !ok || err != nil || len(sum) != sha256.Size {
		return "", fmt.Errorf("%.80q is not a fingerprint; give sha256- and 64 hex digits, as envagent key prints on that host", text)
	}
	return Fingerprint(lower), nil
}

// ParseName reads a peer's name, and returns it in lower case. A name is safe as a file's name, and
// cannot be taken for a fingerprint or an IP address.
func ParseName(text string) (string, error) {
	name := strings.ToLower(text)
	_, notAddress := netip.ParseAddr(name)
	if !isHostName(name) || notAddress == nil || strings.HasPrefix(name, fingerprintPrefix) {
		return "", fmt.Errorf("%.80q cannot name a peer; use up to %d letters, digits, dots, - and _, as in web1", text, maxNameBytes)
	}
	return name, nil
}

func isHostName(lower string) bool {
	return lower != "" && len(lower) <= maxNameBytes && !strings.ContainsAny(lower[:1], ".-_") &&
		strings.Trim(lower, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

// ParseAddress reads HOST or HOST:PORT, and returns it with a port.
func ParseAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), strconv.Itoa(DefaultPort)
	}
	_, notIP := netip.ParseAddr(host)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || notIP != nil && !isHostName(strings.ToLower(host)) {
		return "", fmt.Errorf("%.80q is not an address; write HOST or HOST:PORT, as in hub.example.org or [2001:db8::1]:%d", text, DefaultPort)
	}
	return net.JoinHostPort(host, port), nil
}
