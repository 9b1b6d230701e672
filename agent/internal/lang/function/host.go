package function

import (
	"context"
	"fmt"
	"net/netip"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/rule"
	"homeostat/internal/class/hostclass"
)

func ipRange(r *rule.Reader, arguments []rule.Value) call {
	contains, ok := addressRange(arguments[0].Text)
	if !ok {
		r.Fail(arguments[0], fmt.Sprintf("%q is not a range of addresses", arguments[0].Text),
			"write it like 192.0.2.0/24, 192.0.2.10-15 or 2001:db8::/32")
	}
	return func(_ context.Context, host *Host, _ Scope) (Result, error) {
		addresses := host.Addresses
		if addresses == nil {
			addresses = hostclass.Local().Addresses
		}
		return Result{Truth: slices.ContainsFunc(addresses, func(a netip.Addr) bool { return contains(a.Unmap().WithZone("")) })}, nil
	}
}

// addressRange reads a network, or an address in which any group may be first-last. The last groups of
// an IPv4 address may be left out.
func addressRange(text string) (contains func(netip.Addr) bool, ok bool) {
	if network, err := netip.ParsePrefix(text); err == nil {
		return network.Contains, true
	}
	separator, width := ":", 2
	groups := strings.Split(text, separator)
	if len(groups) == 1 {
		separator, width = ".", 1
		for groups = strings.Split(strings.TrimSuffix(text, "."), separator); len(groups) < 4; {
			groups = append(groups, "0-255")
		}
	}
	var firsts, lasts []string
	for _, group := range groups {
		first, last, isRange := strings.Cut(group, "-")
		if !isRange {
			last = first
		}
		firsts, lasts = append(firsts, first), append(lasts, last)
	}
	low, lowErr := netip.ParseAddr(strings.Join(firsts, separator))
	high, highErr := netip.ParseAddr(strings.Join(lasts, separator))
	contains = func(address netip.Addr) bool {
		a, l, h := string(address.AsSlice()), string(low.AsSlice()), string(high.AsSlice())
		inside := len(a) == len(l)
		for i := 0; inside && i < len(a); i += width {
			inside = l[i:i+width] <= a[i:i+width] && a[i:i+width] <= h[i:i+width]
		}
		return inside
	}
	return contains, lowErr == nil && highErr == nil && contains(low)
}

func hostRange(r *rule.Reader, arguments []rule.Value) call {
	from, to, _ := strings.Cut(arguments[1].Text, "-")
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 64)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 64)
	if firstErr != nil || lastErr != nil || first > last {
		r.Fail(arguments[1], fmt.Sprintf("%q is not a range of numbers", arguments[1].Text), "write it like 1-32")
	}
	return func(_ context.Context, host *Host, _ Scope) (Result, error) {
		digits, hasPrefix := strings.CutPrefix(shortName(host.Name), strings.ToLower(arguments[0].Text))
		n, err := strconv.ParseUint(digits, 10, 64)
		return Result{Truth: hasPrefix && err == nil && first <= n && n <= last}, nil
	}
}

func shortName(host string) string {
	short, _, _ := strings.Cut(strings.ToLower(host), ".")
	return short
}

func accountExists(r *rule.Reader, arguments []rule.Value) call {
	name, isGroup := arguments[0].Text, r.Rule.Subject.Text == "GroupExists"
	return func(context.Context, *Host, Scope) (Result, error) {
		var byName, byNumber error
		if isGroup {
			_, byName = user.LookupGroup(name)
			_, byNumber = user.LookupGroupId(name)
		} else {
			_, byName = user.Lookup(name)
			_, byNumber = user.LookupId(name)
		}
		return Result{Truth: byName == nil || byNumber == nil}, nil
	}
}
