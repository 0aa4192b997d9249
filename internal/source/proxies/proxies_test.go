package proxies

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newWalker(t testing.TB, list ...string) *Walker {
	trusted, err := New(list)
	require.NoError(t, err)
	return trusted.NewWalker()
}

func TestTheClientIsTheFirstStrangerFromTheRight(t *testing.T) {
	w := newWalker(t, "Private", " 198.51.100.7 ")
	for _, c := range []struct{ forwarded, peer, want string }{
		{"203.0.113.9, 192.0.2.5, 172.16.0.1", "10.0.0.3", "192.0.2.5"},
		{"192.0.2.5", "198.51.100.7", "192.0.2.5"},
		{"192.0.2.5", "198.51.100.8", "198.51.100.8"},
		{"192.0.2.5", "::1", "192.0.2.5"},
		{"192.0.2.5", "unix", "192.0.2.5"},
		{"192.0.2.5", "", "192.0.2.5"},
		{"192.0.2.5", "proxy.example.com", ""},
		{"192.0.2.5 10.0.0.1,,", "10.0.0.3", "192.0.2.5"},
		{"192.0.2.5,+10.0.0.1,%2010.0.0.2", "10.0.0.3", "192.0.2.5"},
		{"2001:DB8:0::5, ::ffff:10.0.0.1", "10.0.0.3", "2001:db8::5"},
		{"10.0.0.1, 192.168.0.1", "10.0.0.3", "10.0.0.1"},
		{"192.0.2.5, unknown, 10.0.0.1", "10.0.0.3", "10.0.0.1"},
		{"192.0.2.5, <b>", "10.0.0.3", "10.0.0.3"},
		{`for=203.0.113.9, For=\x22[2001:db8::5]:4711\x22;proto=https, by=10.0.0.9; for=10.0.0.1`, "10.0.0.3", "2001:db8::5"},
		{"for=192.0.2.5, for=_hidden", "10.0.0.3", "10.0.0.3"},
		{strings.Repeat("203.0.113.9, ", 50_000) + "192.0.2.5", "10.0.0.3", "192.0.2.5"},
	} {
		for range 2 { // the second time it is remembered
			assert.Equal(t, c.want, string(w.Client([]byte(c.forwarded), []byte(c.peer))), "%.80s", c.forwarded)
		}
	}
}

func TestPrivateMeansTheSameEverywhere(t *testing.T) {
	w := newWalker(t, "private")
	for _, peer := range strings.Fields("9.9.9.9 10.0.0.1 172.15.0.1 172.31.0.1 192.168.0.1 127.0.0.9 100.64.0.1 ::1 fd00::1 fe80::1") {
		passedOver := string(w.Client([]byte("192.0.2.5"), []byte(peer))) == "192.0.2.5"
		assert.Equal(t, IsPrivate(netip.MustParseAddr(peer)), passedOver, peer)
	}
}

func TestAWalkersMemoryIsBounded(t *testing.T) {
	w := newWalker(t, "private")
	for i := range 2 * maxRemembered {
		client := fmt.Sprintf("2001:db8::1:%x", i)
		require.Equal(t, client, string(w.Client([]byte(client), []byte("10.0.0.3"))))
	}
	require.LessOrEqual(t, len(w.clients), maxRemembered)
}

func TestBadListsAreNamed(t *testing.T) {
	for _, bad := range []string{"", "lb.example.com", "10.0.0.0/33", "10.0.0.*"} {
		_, err := New([]string{"private", bad})
		require.ErrorContains(t, err, fmt.Sprintf("trusted_proxies: %q is not", bad))
	}
	_, err := New(slices.Repeat([]string{"private"}, MaxRanges+1))
	require.ErrorContains(t, err, "the limit is")
}
