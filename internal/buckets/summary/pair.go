package summary

import (
	"bytes"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// A pair, such as route+client, is ranked in a [Top] like any item. Its text is the
// two values with a space between them. So that it can be split again, the first
// value has no space, and leaves room in an item for an IPv6 address.
const (
	pairSpace     = ' '
	maxFirstBytes = 200
)

// PairNames splits a name such as "route+client". It reports whether the name has two halves.
func PairNames(name string) (first, second string, ok bool) {
	first, second, ok = strings.Cut(name, "+")
	return first, second, ok && first != "" && second != "" && !strings.Contains(second, "+")
}

// SplitPair returns the two values in the item of a pair.
func SplitPair(item string) (first, second string) {
	first, second, _ = strings.Cut(item, string(pairSpace))
	return first, second
}

// PairFirst returns a value as it stands in the first half of a pair: cleaned, with %20 for a space, and cut.
func PairFirst(value string) string {
	value = strings.ReplaceAll(series.Clean(value), string(pairSpace), "%20")
	if len(value) > maxFirstBytes {
		return strings.ToValidUTF8(value[:maxFirstBytes], "")
	}
	return value
}

// AppendPairFirst appends the start of a pair's item, given its first value.
func AppendPairFirst(to, value []byte) []byte {
	standsAsItIs := len(value) <= maxFirstBytes && bytes.IndexByte(value, pairSpace) < 0 && series.IsClean(value)
	if standsAsItIs {
		to = append(to, value...)
	} else {
		to = append(to, PairFirst(string(value))...)
	}
	return append(to, pairSpace)
}

// AppendPairSecond completes the item that [AppendPairFirst] began.
func AppendPairSecond(to, value []byte) []byte {
	if len(value) == 0 {
		return append(to, series.Unknown...)
	}
	return append(to, value...)
}
