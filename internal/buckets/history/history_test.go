package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// The counts themselves are checked against a list of events in package sums.

var (
	noon = time.Unix(1741608000, 0)
	hour = window.Set{Lengths: []window.Length{3600}}
)

func TestOnlyChangedPagesGetANewVersion(t *testing.T) {
	l := New(record.Head{}, hour, 1)
	l.Add("n", 0, noon.Unix()-1, 1)
	l.Add("n", 0, noon.Unix(), 1)
	first := l.Seal(noon)
	l.Add("n", 0, noon.Unix(), 1)
	second := l.Seal(noon)
	require.Same(t, first.Pages[0], second.Pages[0])
	require.Equal(t, first.Pages[1].Version+1, second.Pages[1].Version)
}

func TestTagsThatTheFirstReleaseDidNotCountBeginAtTheUpgrade(t *testing.T) {
	vhost, code := series.Key("n").With("vhost", "a"), series.Key("n").With("code", "200")
	old := New(record.Head{Origin: record.Log, Host: "a", Software: "0.1.0"}, hour, 1)
	old.Add(vhost, 0, noon.Unix(), 1)
	s := old.Seal(noon)
	s.Head.Annex = record.Annex{FoldsUnmarked: true}
	require.NoError(t, s.Head.Decode(s.Head.Encode()))
	topics := map[record.Topic]bool{record.Sizes: false, record.Topic{}.ByTags(vhost): false, record.Topic{}.ByTags(code): true, record.Routing(1): true}
	for topic, lacks := range topics {
		h := New(record.Head{Annex: record.Annex{Abilities: []record.Ability{{Topic: topic}}}}, hour, 1)
		h.Resume(s)
		require.Equal(t, lacks, h.head.Lacks(topic, noon.Unix()), topic)
	}
	require.True(t, s.Head.Lacks(record.Topic{}.ByTags(series.Key("n").With("route", "/")), 0))
	require.False(t, s.Head.Lacks(record.Topic{}.ByTags(code), 0))
}

func TestClockThatJumpsAheadAndBackIsALoss(t *testing.T) {
	l := New(record.Head{}, hour, 1)
	nextYear := noon.AddDate(1, 0, 0)
	l.Add("n", 0, nextYear.Unix(), 1)
	l.head.Through = nextYear.Unix()
	ahead := l.Seal(nextYear)

	l.Trim(noon)
	l.Add("n", 0, noon.Unix(), 1)
	back := l.Seal(noon)
	require.Greater(t, back.Head.Version, ahead.Head.Version)
	require.Equal(t, noon.Unix(), back.Head.Through)
	require.Equal(t, noon.Unix()+60, back.Head.LostBefore, "the minute in progress may have counts from before")
	require.Len(t, back.Pages, 1)
	require.Equal(t, noon.Unix(), back.Pages[0].ID.Start)
}

func TestLongerWindowsAfterARestartAreNotWholeAtOnce(t *testing.T) {
	l := New(record.Head{Through: noon.Unix()}, window.Set{Lengths: []window.Length{60}}, 1)
	longer := New(record.Head{}, window.Set{Lengths: []window.Length{window.Max}}, 1)
	longer.Resume(l.Seal(noon))
	require.Equal(t, [2]int64{noon.Unix() - 360, noon.Unix() + 60}, longer.Seal(noon).Head.KeptFrom)
}
