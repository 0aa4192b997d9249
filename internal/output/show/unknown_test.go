package show_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

func TestAGateCannotTellWhatItWasNotGiven(t *testing.T) {
	s := newShop(t, nil)
	for words, want := range map[string]string{
		"where host=web-1;where host=web-2;require requests>0":  "holds",
		"where host=web-1;where host=web-22;require requests>0": "but no host has host=web-22",
		"where zone=a;where zone=c;require requests>0":          "but no host has zone=c",
		"where zone!=c;require requests>0":                      "holds",
		"where counter=bytes;require error_ratio<0.5":           "cannot be told: it is a share of requests",
		"where origin=key;require requests>0":                   "--where counter=NAME",
	} {
		f, _ := s.look(strings.Split(words, ";")...)
		require.Len(t, f.Require, 1, words)
		assert.Contains(t, f.Require[0].String(), want, words)
	}
}

func TestTheTagsThatANoteAdvisesAreOnesThatAgentsTake(t *testing.T) {
	s := newShop(t, nil)
	for _, words := range []string{"where client=203.0.113.66", "by client"} {
		f, _ := s.look(words)
		assert.Contains(t, strings.Join(f.Notes, " "), "would need --tags client=FIELD.", words)
	}
	_, err := logcount.NewKind(logcount.Options{Tags: []string{"client=$remote_addr"}})
	require.NoError(t, err)
}

// publishSteady publishes a writer that has counted 1 a second for some time.
func (s *site) publishSteady(origin record.Origin, counter record.Counter, age time.Duration) {
	now := time.Now()
	h := history.New(history.FirstHead(origin, "web-1", now.Add(-age)), s.cfg.Windows, s.maxSeries)
	h.AddCounter(counter)
	h.Trim(now)
	for second := now.Add(-age).Unix(); second < now.Unix()+120; second++ {
		h.Add(series.Key(counter.Name), 2, second, 1)
	}
	h.Advance(now.Unix() + 3600)
	p := fleetcache.Publish(s.cache, s.cfg.Windows, time.Minute)
	p.Offer(h.Seal(now))
	require.NoError(s, p.Close(s.Context()))
}

func TestTimeBeforeCountingBeganIsNoDropInTraffic(t *testing.T) {
	s := newSite(t)
	s.publishSteady(record.Log, record.Counter{Name: "requests", Web: true}, 30*time.Minute)
	s.publishSteady(record.App, record.Counter{Name: "orders"}, 5*time.Minute)

	_, text := s.look("window 20m", "compare 20m")
	assert.Regexp(t, `REQUESTS +BEFORE +REQ/S +BEFORE .*\nfleet +1,200 +\d+ +1\.0 +1\.0 `, text)
	assert.NotContains(t, text, "CHANGE")
	assert.Regexp(t, `\norders +app +\d+ +\d+ +- `, text)

	_, text = s.look("window 20m", "at 20m")
	assert.Regexp(t, `Counting began in this window, so its totals cover only \w+ of 20m`, text)

	_, text = s.look("window 10m", "compare 10m")
	assert.Regexp(t, `REQUESTS +BEFORE +CHANGE .*\nfleet +600 +600 +0% `, text)
}

func TestAFilteredGateIsAboutAnApplicationsRequestsOnlyIfItServesThem(t *testing.T) {
	for isHandler, want := range map[bool]question.Outcome{false: question.Holds, true: question.CannotTell} {
		s := newShop(t, nil)
		s.publishSteady(record.App, record.Counter{Name: "requests", Web: isHandler}, 5*time.Minute)
		f, _ := s.look("where route=/cart", "require error_ratio<0.01")
		assert.Equal(t, want, question.Overall(f.Require), "a handler: %v", isHandler)
	}
}
