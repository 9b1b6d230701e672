// Package rdns gives names to the addresses in evidence, for a user who has asked for that.
package rdns

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/text/plaintext"
)

// Name fills in each address's Host, looking all up at once. When ctx ends, the rest stay without.
func Name(ctx context.Context, resolver *net.Resolver, traffic ...*evidence.Traffic) {
	shares := map[string][]*evidence.Share{}
	for _, t := range traffic {
		for i := 0; t != nil && i < len(t.Addresses); i++ {
			share := &t.Addresses[i]
			if _, err := netip.ParseAddr(share.Name); err == nil {
				shares[share.Name] = append(shares[share.Name], share)
			}
		}
	}
	var lookups sync.WaitGroup
	for address, same := range shares {
		lookups.Go(func() {
			if names, _ := resolver.LookupAddr(ctx, address); len(names) > 0 {
				for _, share := range same {
					share.Host = plaintext.Safe(strings.TrimSuffix(names[0], "."))
				}
			}
		})
	}
	lookups.Wait()
}
