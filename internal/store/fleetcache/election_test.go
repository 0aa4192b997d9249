package fleetcache

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// offer makes a host offer some keys of 110 bytes.
func (h *host) offer(rank int64, first, end int) {
	var lines strings.Builder
	for i := first; i < end; i++ {
		fmt.Fprintf(&lines, "web %0110d total\n", i)
	}
	h.ledger.SetCandidacy(record.Candidacy{Rank: rank, Windows: h.windows.Lengths, Keys: lines.String()})
}

// The server is a real one, which refuses a record of over 1 MiB.
func TestTenThousandOffersLeaveTheHeadSmallAndAreEachReportedOnce(t *testing.T) {
	w, servers := busyFleet(t, 1)
	elder, younger := w.hosts[0], w.hosts[1]
	elder.offer(2, 0, 10_000)
	younger.offer(3, 1, 10_001)
	w.requireExact(w.run(2, 1), 2)
	w.requireColdExact()
	require.Less(t, len(elder.publisher.Latest().Head.Encode()), 40_000)

	hold := func() map[Duty]bool { return younger.election.Hold(t.Context(), w.now) }
	last := fmt.Sprintf("web %0110d total", 10_000)
	require.Equal(t, map[Duty]bool{{Key: last, Window: 60}: true, {Key: last, Window: 3600}: true}, hold())
	require.Len(t, slices.Collect(younger.election.ElderOffers), 10_000)

	received := servers[0].Stat("bytes_read")
	w.advance(1)
	require.Less(t, servers[0].Stat("bytes_read")-received, 100_000, "unchanged offers are not sent again")
	sent := servers[0].Stat("bytes_written")
	hold()
	require.Less(t, servers[0].Stat("bytes_written")-sent, 150_000, "nor are they fetched again")

	elder.offer(2, 0, 10_001)
	w.advance(1)
	require.Empty(t, hold())
}

func TestOnlyAnAgentThatMayReportHasDuties(t *testing.T) {
	w, _ := busyFleet(t, 1)
	reporter, other := w.reporter(), w.bystander()
	duties := func(h *host, policy Policy) Duties { return h.election.Duties(t.Context(), policy, w.now) }
	require.True(t, duties(reporter, Auto).Has("", 60))
	require.False(t, duties(reporter, Auto).HasAnyWindow("web orders total"))
	require.False(t, duties(reporter, Never).Any())
	require.False(t, duties(other, Auto).Any())
	require.True(t, duties(other, Always).HasAnyWindow("web orders total"))
	require.Less(t, Always.Rank(time.Now()), Auto.Rank(time.Unix(1, 0)))
}
