package coverage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// healthySampled is the last minute of two keys on two servers.
func healthySampled() *Sampled {
	return &Sampled{Stretch: countedMinute, Head: new(record.Head), Servers: 2, Keys: []*SampledKey{
		{Began: noon - 600, ReadAt: []int64{noon, noon}},
		{Began: noon - 60, ReadAt: []int64{noon, noon + 2}},
	}}
}

func TestSampledRules(t *testing.T) {
	// Each row sets a second in the evidence: the last that keeps the rule, and then the next.
	rows := map[string]func(s *Sampled, past int64){
		"the sampler's clock is ahead":               func(s *Sampled, past int64) { s.ClockAhead = past > 0 },
		"the sampler's clock was set in the stretch": func(s *Sampled, past int64) { s.Head.LostBefore = noon - 60 + past },
		"the history keeps no buckets that far back": func(s *Sampled, past int64) { s.Head.KeptFrom[0] = noon - 60 + past },
		"a page could not be added up":               func(s *Sampled, past int64) { s.UnusableAt = noon - 60 + past },
		"a key began later than its counter":         func(s *Sampled, past int64) { s.Keys[1].Began = noon - 60 + past },
		"a key lost counts in the stretch": func(s *Sampled, past int64) {
			s.Keys[1].Lost = window.Ranges{{From: noon - 70, To: noon - 60 + past}}
		},
		"an increase was spread across an edge": func(s *Sampled, past int64) {
			s.Keys[1].Spread = window.Ranges{{From: noon - 10, To: noon + past}}
		},
	}
	requireRowForEach(t, sampledRules, rows)
	for name, change := range rows {
		s := healthySampled()
		change(s, 0)
		assert.Equal(t, Coverage{End: noon, Seconds: 60}, s.Coverage(), name)
		change(s, 1)
		require.Equal(t, 1, s.Coverage().Missing, name)
		assert.Equal(t, name, firstBroken(sampledRules, s).name)
		assert.False(t, s.Stale(), name)
	}
}

func TestSampledServerRules(t *testing.T) {
	rows := map[string]func(s *Sampled, server int){
		"a key has not been read up to the end": func(s *Sampled, server int) { s.Keys[1].ReadAt[server] = noon - 1 },
	}
	requireRowForEach(t, sampledServerRules, rows)
	for name, change := range rows {
		s := healthySampled()
		for server := range s.Servers {
			change(s, server)
			assert.Equal(t, server+1, s.Coverage().Missing, name)
		}
	}
}

func TestSampledTotalIsStaleOnceNothingIsCurrent(t *testing.T) {
	s := healthySampled()
	s.Keys[0].ReadAt = []int64{0, noon - 1}
	s.Keys[1].ReadAt = []int64{0, noon}
	assert.False(t, s.Stale())
	s.Keys[1].ReadAt[1]--
	assert.True(t, s.Stale())
}

func TestSampledSecondsCountFromTheFirstReading(t *testing.T) {
	s := healthySampled()
	s.Keys[0].Began = noon - 20
	assert.Equal(t, Coverage{End: noon, Seconds: 20}, s.Coverage())
}

// healthyPerSecond is the last minute on two servers that have run for an hour.
func healthyPerSecond() *PerSecond {
	return &PerSecond{Span: countedMinute.Span, ClockSetBefore: noon - 60, Servers: []*PerSecondServer{
		{Current: true, ReadFrom: noon - 60, Started: noon - 3600},
		{Current: true, ReadFrom: noon - 60, Started: noon - 3600},
	}}
}

func TestPerSecondRules(t *testing.T) {
	rows := map[string]func(*PerSecond){
		"the reader's clock was set in the stretch": func(p *PerSecond) { p.ClockSetBefore++ },
	}
	requireRowForEach(t, perSecondRules, rows)
	assert.Equal(t, Coverage{End: noon, Seconds: 60}, healthyPerSecond().Coverage())
	for name, change := range rows {
		p := healthyPerSecond()
		change(p)
		require.Equal(t, 1, p.Coverage().Missing, name)
		assert.Equal(t, name, firstBroken(perSecondRules, p).name)
	}
}

func TestPerSecondServerRules(t *testing.T) {
	rows := map[string]struct {
		server     *PerSecondServer
		staleAlone bool
	}{
		"has never answered":                  {server: nil, staleAlone: true},
		"has not been read up to the end":     {server: &PerSecondServer{}, staleAlone: true},
		"has not been read back to the start": {server: &PerSecondServer{Current: true, ReadFrom: noon - 59}, staleAlone: true},
		"lost keys in the stretch":            {server: &PerSecondServer{Current: true, Lost: window.Ranges{{To: noon - 59}}}},
		"was restarted in the stretch":        {server: &PerSecondServer{Current: true, Started: noon - 59}},
	}
	requireRowForEach(t, perSecondServerRules, rows)
	for name, row := range rows {
		p := healthyPerSecond()
		p.Servers[1] = row.server
		require.Equal(t, Coverage{End: noon, Seconds: 60, Missing: 1}, p.Coverage(), name)
		evidence := perSecondServerIn{server: row.server, span: p.Span, cacheStartedBy: p.cacheStartedBy()}
		assert.Equal(t, name, firstBroken(perSecondServerRules, evidence).name)
		assert.False(t, p.Stale(), name)
		p.Servers = p.Servers[1:]
		assert.Equal(t, row.staleAlone, p.Stale(), name)
	}
}

func TestPerSecondCountingBeginsWithTheCache(t *testing.T) {
	p := healthyPerSecond()
	p.Servers[0].Started = noon - 50
	p.Servers[1].Started = noon - 20
	assert.Equal(t, Coverage{End: noon, Seconds: 20}, p.Coverage(), "servers that start together are a new cache")

	p.Servers[0].Started = noon - 3600
	p.Servers[1].Backdated = true
	assert.Equal(t, Coverage{End: noon, Seconds: 60}, p.Coverage(), "a server with older keys has lost none")
}
