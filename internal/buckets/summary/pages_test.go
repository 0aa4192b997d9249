package summary

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// storedSummary returns the one summary in a page that release 0.3.0 stored.
func storedSummary(t *testing.T, file string, kind record.Kind, name string) Summary {
	raw, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	page, err := record.DecodePage(raw)
	require.NoError(t, err)
	require.Equal(t, record.PageID{Kind: kind, Width: 10, Start: 1741608000}, page.ID)
	columns, err := page.Columns()
	require.NoError(t, err)
	require.Len(t, columns, 1)
	require.EqualValues(t, name, columns[0].Series)

	stored := New(page.ID.Kind)
	for _, encoded := range page.Summaries() {
		stored.Merge(encoded)
	}
	return stored
}

func TestAStoredPageOfPairsIsRead(t *testing.T) {
	pairs := storedSummary(t, "pairs-page", record.Pairs, "route+client").(*Top)
	require.Equal(t, []Ranked{{Item: "/checkout 192.0.2.1", Sum: 300, SumMax: 300}}, pairs.Heaviest(1, 10))
}

// The page has the first 10,000 addresses. It must merge with the sketches of any release.
func TestAStoredPageOfDistinctCountsIsRead(t *testing.T) {
	clients := storedSummary(t, "distinct-page", record.Distinct, "client").(*Distinct)
	count := clients.Count()
	require.InEpsilon(t, 10_000, count, 0.03)
	clients.Absorb(distinctAddresses(10_000))
	require.Equal(t, count, clients.Count(), "the same values must add nothing")
	require.False(t, clients.Damaged())
}
