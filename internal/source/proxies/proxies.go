// Package proxies finds a request's client behind the proxies that are trusted, as
// nginx's real_ip_recursive does. Each proxy adds its own peer to the right of a
// forwarded list. So the first address from the right that is not a trusted
// proxy's is the client, and whatever stands to the left of it is only a claim.
package proxies

import (
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/realclientip/realclientip-go"
)

const (
	// MaxRanges limits the option trusted_proxies.
	MaxRanges = 10_000
	// maxHops is how many addresses of a list are looked at, from the right.
	maxHops = 64
	// A walker remembers the clients of maxRemembered lists of up to maxRememberedBytes.
	maxRemembered      = 1 << 13
	maxRememberedBytes = 200

	header = "X-Forwarded-For"
)

// privateRanges are those of RFC 1918 and RFC 4193, and loopback.
var privateRanges = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "127.0.0.0/8", "::1"}

// IsPrivate reports whether an address is among those that the word "private" stands for.
func IsPrivate(address netip.Addr) bool {
	return address.IsPrivate() || address.IsLoopback()
}

// Trusted is a set of proxies' addresses. It is safe for concurrent use.
type Trusted struct {
	strategy realclientip.RightmostTrustedRangeStrategy
}

// New checks the option trusted_proxies, which has addresses, ranges and the word "private".
// It returns nil if the list is empty.
func New(list []string) (*Trusted, error) {
	if len(list) == 0 {
		return nil, nil
	}
	if len(list) > MaxRanges {
		return nil, fmt.Errorf("trusted_proxies: there are %d, and the limit is %d", len(list), MaxRanges)
	}
	var ranges []string
	for _, text := range list {
		text = strings.TrimSpace(text)
		if strings.EqualFold(text, "private") {
			ranges = append(ranges, privateRanges...)
			continue
		}
		_, err := realclientip.AddressesAndRangesToIPNets(text)
		if err != nil {
			return nil, fmt.Errorf("trusted_proxies: %.80q is not an address, "+
				`a range such as 10.0.0.0/8, or "private"`, text)
		}
		ranges = append(ranges, text)
	}

	networks, err := realclientip.AddressesAndRangesToIPNets(ranges...)
	if err != nil {
		return nil, fmt.Errorf("trusted_proxies: %w", err)
	}
	strategy, err := realclientip.NewRightmostTrustedRangeStrategy(header, networks)
	if err != nil {
		return nil, fmt.Errorf("trusted_proxies: %w", err)
	}
	return &Trusted{strategy: strategy}, nil
}

// Walker finds clients. It is not safe for concurrent use.
type Walker struct {
	trusted *Trusted
	// clients has the answers for recent lists, since a client makes many requests
	// and one walk costs more than all else that is done with a line.
	clients map[string][]byte
	list    []byte
}

// NewWalker returns a walker past these proxies.
func (t *Trusted) NewWalker() *Walker {
	return &Walker{trusted: t, clients: map[string][]byte{}}
}

// Client goes through a forwarded list and then the peer, from the right. Either may be empty. It
// returns nothing if the last of them is no address. The result must not be changed.
func (w *Walker) Client(forwarded, peer []byte) []byte {
	w.list = append(w.list[:0], forwarded...)
	isLocalSocket := string(peer) == "unix"
	if !isLocalSocket {
		w.list = append(w.list, ',')
		w.list = append(w.list, peer...)
	}
	client, known := w.clients[string(w.list)]
	if known {
		return client
	}

	list := string(w.list)
	client = []byte(w.trusted.walk(hopsOf(list)))
	if len(w.clients) == maxRemembered {
		clear(w.clients)
	}
	if len(list) <= maxRememberedBytes {
		w.clients[list] = client
	}
	return client
}

func (t *Trusted) walk(hops []string) string {
	client := t.strategy.ClientIP(http.Header{header: hops}, "")
	if client != "" {
		return client
	}
	// Every hop is trusted, as far as the list's start or some text that is no
	// address. The farthest of them is then all that is known of the client.
	for _, hop := range slices.Backward(hops) {
		address, err := realclientip.ParseIPAddr(hop)
		if err != nil || address.IP.IsUnspecified() {
			break
		}
		client = address.String()
	}
	return client
}

var (
	// spelling undoes what logs make of quotes and spaces: nginx's, Apache's, JSON's, IIS's and CloudFront's.
	spelling = strings.NewReplacer(`\x22`, "", `\"`, "", `"`, "", "+", " ", "%20", " ")
	// forParameter finds the address in a member of the header Forwarded, of RFC 7239.
	forParameter = regexp.MustCompile(`(?i)(?:^|[;\s])for=([^;\s]+)`)
)

// hopsOf returns the last members of a list, each of which should be an address with or without a port.
func hopsOf(list string) []string {
	members := strings.Split(spelling.Replace(list), ",")
	var hops []string
	for _, member := range members[max(0, len(members)-maxHops):] {
		if strings.Contains(member, "=") {
			match := forParameter.FindStringSubmatch(member)
			if match != nil {
				member = match[1]
			}
		}
		hops = append(hops, strings.Fields(member)...)
	}
	return hops[max(0, len(hops)-maxHops):]
}
