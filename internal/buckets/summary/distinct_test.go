package summary

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// address returns the text of the nth IPv4 address.
func address(n uint32) []byte {
	return netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}).AppendTo(nil)
}

func distinctAddresses(n uint32) *Distinct {
	var d Distinct
	for i := range n {
		d.Add(address(i))
	}
	return &d
}

func TestMergedDistinctCountsMatchASet(t *testing.T) {
	var errors []float64
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		first := random.Uint32()
		clients := uint32(math.Pow(10, 1+4*random.Float64()))
		exact := map[uint32]bool{}
		var fleet, absorbed, whole, host Distinct
		for range 1 + random.IntN(5) { // hosts of unlike load, which share many of their clients
			for range 1 + random.Uint32N(clients) {
				client := first + random.Uint32N(clients)
				exact[client] = true
				host.Add(address(client))
				whole.Add(address(client))
			}
			fleet.Merge(host.AppendTo(nil))
			absorbed.Absorb(&host)
			host.Reset()
		}
		require.False(t, fleet.Damaged())
		require.Equal(t, whole.Count(), fleet.Count())
		require.Equal(t, whole.Count(), absorbed.Count())
		if len(exact) <= maxListed {
			require.EqualValues(t, len(exact), fleet.Count())
		} else {
			errors = append(errors, math.Abs(float64(fleet.Count())/float64(len(exact))-1))
		}
	}
	slices.Sort(errors)
	require.Greater(t, len(errors), 90, "seeds that needed a sketch")
	require.Less(t, errors[len(errors)*9/10], 0.02)
	require.Less(t, errors[len(errors)-1], 0.05)
}

func TestAMillionValuesTakeThreeKilobytes(t *testing.T) {
	d := distinctAddresses(1_000_000)
	require.InEpsilon(t, 1_000_000, d.Count(), 0.03)
	require.Less(t, len(d.AppendTo(nil)), 3200)
}

// The bytes are stored, so they never change.
func TestAListOfValuesIsStoredAsTheirHashes(t *testing.T) {
	var one Distinct
	one.Add([]byte("a"))
	require.Equal(t, "01d24ec4f1a98c6e5b", fmt.Sprintf("%x", one.AppendTo(nil)))
}

func TestAnUnreadableDistinctCountIsNoticed(t *testing.T) {
	sketch := distinctAddresses(1000).AppendTo(nil)
	for name, encoded := range map[string][]byte{
		"a newer form": {3, 1, 2},
		"half a hash":  {listForm, 1, 2, 3, 4},
		"a cut sketch": sketch[:len(sketch)/2],
	} {
		var bucket, window Distinct
		bucket.Merge(encoded)
		window.Merge(bucket.AppendTo(nil))
		require.True(t, window.Damaged(), name)
	}
}

func FuzzDistinctMerge(f *testing.F) {
	f.Add(distinctAddresses(3).AppendTo(nil))
	f.Add(distinctAddresses(300).AppendTo(nil))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var once, twice Distinct
		once.Merge(encoded)
		twice.Merge(once.AppendTo(nil))
		if !twice.Damaged() {
			require.False(t, once.Damaged())
			require.Equal(t, once.Count(), twice.Count())
		}
	})
}

func BenchmarkDistinctMerge(b *testing.B) {
	encoded := distinctAddresses(100_000).AppendTo(nil)
	var d Distinct
	for b.Loop() {
		d.Merge(encoded)
	}
}
