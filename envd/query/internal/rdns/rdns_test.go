package rdns

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"homeostat/internal/exchange/evidence"
)

// resolver asks only a server of the test's own, which is silent about all that is not in names.
func resolver(t *testing.T, names map[string]string) *net.Resolver {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Close() })
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, client, err := server.ReadFrom(buffer)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(buffer[:n]) != nil || names[m.Questions[0].Name.String()] == "" {
				continue
			}
			m.Response, m.Authoritative, m.Answers = true, true, []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET},
				Body:   &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName(names[m.Questions[0].Name.String()])},
			}}
			answer, _ := m.Pack()
			_, _ = server.WriteTo(answer, client)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
}

func TestASilentOrHostileAnswerCostsOnlyItsOwnName(t *testing.T) {
	traffic := &evidence.Traffic{Addresses: []evidence.Share{{Name: "192.0.2.1"}, {Name: "192.0.2.2"}, {Name: "192.0.2.3"}}}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	Name(ctx, resolver(t, map[string]string{"2.2.0.192.in-addr.arpa.": "mail.example.", "3.2.0.192.in-addr.arpa.": "\x1b[2J.example."}), traffic, nil)
	assert.Empty(t, traffic.Addresses[0].Host)
	assert.Equal(t, "mail.example", traffic.Addresses[1].Host)
	assert.NotContains(t, traffic.Addresses[2].Host, "\x1b")
}
