package summary

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func pair(first, second string) []byte {
	return AppendPairSecond(AppendPairFirst(nil, []byte(first)), []byte(second))
}

func FuzzAPairSplitsIntoItsHalves(f *testing.F) {
	for _, route := range []string{"/checkout", "", "/a b", "/\x00\\", strings.Repeat("/é", 100), strings.Repeat(" ", 99)} {
		f.Add(route)
	}
	f.Fuzz(func(t *testing.T, route string) {
		const client = "2001:0db8:ffff:ffff:ffff:ffff:255.255.255.255"
		var top Top
		top.Add(pair(route, client), Weights{1})
		first, second := SplitPair(top.Heaviest(0, 1)[0].Item)
		require.Equal(t, PairFirst(route), first)
		require.Equal(t, client, second)
	})
}

func TestTheClientsOfARouteKeepTheBoundsOfThePairs(t *testing.T) {
	top := Top{slack: Weights{5}}
	top.Add(pair("/checkout", "192.0.2.1"), Weights{3})
	top.Add(pair("/checkout", ""), Weights{1})
	top.Add(pair("/", "192.0.2.1"), Weights{9})
	clients := top.Select(func(item string) (string, bool) {
		route, client := SplitPair(item)
		return client, route == "/checkout"
	})
	want := []Ranked{{Item: "192.0.2.1", Sum: 3, SumMax: 8}, {Item: "unknown", Sum: 1, SumMax: 6}}
	require.Equal(t, want, clients.Heaviest(0, 10))
}
