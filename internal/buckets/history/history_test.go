package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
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

func TestClockThatJumpsAheadAndBackIsALoss(t *testing.T) {
	l := New(record.Head{}, hour, 1)
	nextYear := noon.AddDate(1, 0, 0)
	l.Add("n", 0, nextYear.Unix(), 1)
	l.Head.Through = nextYear.Unix()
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
