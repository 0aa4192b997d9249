package coverage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

var billedRoute = series.Key("bytes").With(series.Route, "/checkout")

// healthyPeriod is the hour before noon, split by route.
func healthyPeriod() *Period {
	head := &record.Head{Origin: record.Log}
	head.Abilities = []record.Ability{
		{Topic: record.Sizes},
		{Topic: record.Topic{Kind: record.Counts}.ByTags(billedRoute)},
		{Topic: record.Routing(1)},
	}
	return &Period{Head: head, Span: window.Range{From: noon - 3600, To: noon}, Counted: window.Range{To: record.Never}}
}

func TestPeriodRules(t *testing.T) {
	rows := map[string]struct {
		change         func(p *Period)
		marked, spared series.Key
	}{
		"lost lines in the period": {
			change: func(p *Period) { p.Lost = window.Ranges{{From: noon - 1, To: noon + 1}} },
			marked: "requests",
		},
		"some lines had no size": {
			change: func(p *Period) { p.Head.Abilities[0].Since = noon - 10 },
			marked: "bytes", spared: "requests",
		},
		"the tags changed in the period": {
			change: func(p *Period) { p.Head.Abilities[1].Since = noon - 10 },
			marked: billedRoute, spared: "bytes",
		},
		"the routes changed in the period": {
			change: func(p *Period) { p.Head.Abilities[2].Since = noon - 10 },
			marked: billedRoute, spared: "bytes",
		},
		"other may hold a series that was emitted by name": {
			change: func(p *Period) { p.Reopened = true },
			marked: billedRoute.Folded(), spared: billedRoute,
		},
	}
	requireRowForEach(t, periodRules, rows)
	for name, row := range rows {
		p := healthyPeriod()
		require.Equal(t, Coverage{End: noon, Seconds: 3600}, p.Of(row.marked), name)

		row.change(p)
		require.Equal(t, Coverage{End: noon, Seconds: 3600, Missing: 1}, p.Of(row.marked), name)
		assert.Equal(t, name, firstBroken(periodRules, periodFor{period: p, key: row.marked}).name)
		if row.spared != "" {
			assert.Zero(t, p.Of(row.spared).Missing, name)
		}
	}
}

func TestAPartOfAPeriodShowsInSeconds(t *testing.T) {
	p := healthyPeriod()
	p.Counted = window.Range{From: noon - 600, To: noon - 100}
	p.Lost = window.Ranges{{From: noon, To: noon + 5}}
	assert.Equal(t, Coverage{End: noon, Seconds: 500}, p.Of("bytes"))
}
