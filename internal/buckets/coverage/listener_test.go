package coverage

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// keeping makes a writer a listener that keeps some tags.
func keeping(tags ...string) func(*Writer) {
	return func(w *Writer) {
		w.Head.Source = "statsd"
		w.Head.Abilities = append(w.Head.Abilities, record.Ability{Topic: record.KeptTags(tags)})
	}
}

func statsdWriter(host, counter string, tags ...string) *Writer {
	w := healthyWriter(host)
	w.Head.Origin = record.App
	w.Head.Counters = []record.Counter{{Name: counter}}
	w.Head.Abilities = []record.Ability{{Topic: record.AnyName}}
	keeping(tags...)(w)
	return w
}

func missingFrom(key series.Key, writers ...*Writer) int {
	fleet := Fleet{Origin: record.App, Writers: writers, Now: noon + 2}
	return fleet.Verdicts().Of(Figure{Stretch: countedMinute, Series: key}).Missing
}

func TestUnlistedRules(t *testing.T) {
	rows := map[string]func(w *Writer){
		"had no room for more names": func(w *Writer) { w.Head.Ability(record.AnyName).Since = noon - 59 },
	}
	requireRowForEach(t, unlistedRules, rows)
	for name, change := range rows {
		well, ill := statsdWriter("well", "orders"), statsdWriter("ill", "logins")
		assert.Zero(t, missingFrom("orders", well, ill), name)
		change(ill)
		assert.Equal(t, 1, missingFrom("orders", well, ill), name)
		assert.Zero(t, missingFrom("logins", well, ill), "%s: it has counted all of those that it lists", name)
	}
}

func TestListenerThatLostValuesIsMissingFromCountersThatItNeverSaw(t *testing.T) {
	deaf := statsdWriter("deaf", "logins")
	deaf.Head.LostBefore = noon
	service := healthyWriter("service")
	service.Head.Origin = record.App
	service.Head.Counters = []record.Counter{{Name: "jobs"}}
	writers := []*Writer{statsdWriter("well", "orders"), deaf, service}
	assert.Equal(t, 1, missingFrom("orders", writers...))
	assert.Zero(t, missingFrom("jobs", writers...), "nobody is sent a Go service's counter")
}

func TestListenersThatKeepDifferentTags(t *testing.T) {
	byShop := series.Key("orders").With("shop", "a")
	narrow, wide := statsdWriter("a", "orders", "shop"), statsdWriter("b", "orders", "shop", "zone")
	assert.Zero(t, missingFrom(byShop, narrow, statsdWriter("b", "orders", "shop"), statsdWriter("c", "logins")))
	assert.Positive(t, missingFrom(byShop, narrow, wide))
	assert.Zero(t, missingFrom("orders", narrow, wide))
}
