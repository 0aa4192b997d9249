package keyledger

import (
	"cmp"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// counterWindow is one counter over one window, all of whose series come from one history.
type counterWindow struct {
	prefix, counter string
	window          window.Length
}

// chooseTotals takes each counter and window from the best of several histories'
// totals, or the first of equals. It returns them in order of prefix, series and window.
func chooseTotals(histories [][]Total) []sums.Total {
	chosen := map[counterWindow][]Total{}
	for _, totals := range histories {
		for at, offered := range byCounterWindow(totals) {
			// The first of a counter's rows is its grand total.
			if chosen[at] == nil || better(&offered[0], &chosen[at][0]) {
				chosen[at] = offered
			}
		}
	}
	var totals []sums.Total
	for _, rows := range chosen {
		for _, row := range rows {
			totals = append(totals, row.Total)
		}
	}
	slices.SortFunc(totals, func(a, b sums.Total) int {
		return cmp.Or(cmp.Compare(a.Prefix, b.Prefix), cmp.Compare(a.Series, b.Series), cmp.Compare(a.Window, b.Window))
	})
	return totals
}

func byCounterWindow(totals []Total) map[counterWindow][]Total {
	groups := map[counterWindow][]Total{}
	for _, t := range totals {
		at := counterWindow{prefix: t.Prefix, counter: t.Series.Counter(), window: t.Window}
		groups[at] = append(groups[at], t)
	}
	return groups
}

// better prefers a total that is up to date, then a longer one, then one with less missing.
func better(a, b *Total) bool {
	switch {
	case a.Stale != b.Stale:
		return b.Stale
	case a.Seconds != b.Seconds:
		return a.Seconds > b.Seconds
	default:
		return a.Missing < b.Missing
	}
}
