package writer

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
)

var (
	noon      = time.Unix(1741608000, 0)
	oneMinute = window.Set{Lengths: []window.Length{60}, Delay: window.DefaultDelay}
)

// scripted is a keeper that says what a test tells it to.
type scripted struct {
	progress  Progress
	notes     [][]byte
	committed int
}

func (s *scripted) Count(h *history.History, now time.Time) Progress {
	h.Add("orders", 0, now.Unix()-1, 1)
	h.CountPeriod(60, &history.Series{Key: "orders"}, 0, now.Unix()-1, 1)
	progress := s.progress
	progress.Through = now.Unix()
	return progress
}

func (s *scripted) Notes() [][]byte             { return s.notes }
func (s *scripted) Committed(*history.Snapshot) { s.committed++ }

// stepper is a writer with no servers, whose steps a test takes.
type stepper struct {
	Writer
	source   *scripted
	now      time.Time
	saved    []statefile.Part
	warnings []string
}

func newStepper() *stepper {
	s := &stepper{source: &scripted{notes: [][]byte{[]byte("first")}}, now: noon}
	cache := fleetcache.NewCache("web", nil, warn.New(func(text string) { s.warnings = append(s.warnings, text) }))
	s.Writer = Writer{
		History:   history.New(history.FirstHead(record.Log, "a", noon), oneMinute, 10),
		Publisher: fleetcache.NewPublisher(cache, oneMinute),
		Source:    s.source,
		Save:      func(part statefile.Part) { s.saved = append(s.saved, part) },
	}
	return s
}

// run takes a step in each of some seconds, and returns how many of them were committed.
func (s *stepper) run(seconds int) (commits int) {
	before := len(s.saved)
	for range seconds {
		s.now = s.now.Add(time.Second)
		s.Step(s.now)
	}
	return len(s.saved) - before
}

func TestCommitsFollowWhatHasMoved(t *testing.T) {
	s := newStepper()
	require.Equal(t, 1, s.run(1))
	require.Equal(t, 3, s.run(30), "an idle writer commits every 10 s")
	s.source.progress.Moved = true
	require.Equal(t, 30, s.run(30))
	require.Len(t, s.saved, s.source.committed)
}

func TestLargeCommitsAreFewerUnlessTheyAreUrgent(t *testing.T) {
	s := newStepper()
	s.source.progress.Moved = true
	s.run(1)
	commits := 0
	for i := range 20 {
		s.source.notes = [][]byte{bytes.Repeat([]byte{byte(i)}, 5*commitBytesPerSecond)}
		commits += s.run(1)
		require.Equal(t, s.source.notes, s.Publisher.Latest().Notes(), "what is published never waits")
	}
	require.Equal(t, 4, commits)

	s.source.notes = [][]byte{bytes.Repeat([]byte("x"), 5*commitBytesPerSecond)}
	require.Equal(t, 1, s.run(1))
	s.source.progress = Progress{LostBefore: s.now.Unix()}
	require.Equal(t, 1, s.run(1), "a loss is not left to a later commit")
	s.History.Stop()
	require.Equal(t, 1, s.run(1))
}

func TestPeriodsAreCommittedAndNotPublished(t *testing.T) {
	s := newStepper()
	s.run(1)
	require.Len(t, s.saved[0].Snapshot.Of(record.Period), 1)
	require.Empty(t, s.Publisher.Latest().Of(record.Period))
	require.Len(t, s.Publisher.Latest().Of(record.Counts), 1)
}

func TestOnlyChangedNotesGetANewPage(t *testing.T) {
	s := newStepper()
	s.source.progress.Moved = true
	s.source.notes = [][]byte{[]byte("a"), []byte("b"), []byte("c")}
	s.run(1)
	before := s.Publisher.Latest().Of(record.Notes)
	s.source.notes = [][]byte{[]byte("a"), []byte("B")}
	s.run(1)
	after := s.Publisher.Latest().Of(record.Notes)
	require.Len(t, after, 2)
	require.Same(t, before[0], after[0])
	require.Greater(t, after[1].Version, before[1].Version)
	require.Equal(t, s.source.notes, s.saved[1].Notes)
}

func TestNotesThatFitInNoRecordAreWarnedOfAndStillSaved(t *testing.T) {
	s := newStepper()
	s.source.progress.Moved = true
	s.source.notes = [][]byte{[]byte("a"), make([]byte, record.MaxNotesBytes)}
	s.run(1)
	require.LessOrEqual(t, s.Publisher.Latest().Of(record.Notes)[1].Size(), record.MaxBytes)
	require.Empty(t, s.warnings)

	s.source.notes = [][]byte{[]byte("a"), make([]byte, record.MaxNotesBytes+1)}
	require.Equal(t, 1, s.run(1))
	require.Empty(t, s.Publisher.Latest().Notes(), "old positions must not go with new counts")
	require.Equal(t, s.source.notes, s.saved[1].Notes)
	require.Contains(t, fmt.Sprint(s.warnings), "too many for memcached")
}

func TestAClockThatIsSetIsALoss(t *testing.T) {
	for set, lost := range map[time.Duration]bool{
		2 * time.Second: false, -2 * time.Second: false, 3 * time.Second: true, -3 * time.Second: true, -time.Hour: true,
	} {
		s := newStepper()
		var offset time.Duration
		s.Clock.Steady = func(now time.Time) time.Time { return now.Add(-offset) }
		s.run(30)
		offset = set
		s.now = s.now.Add(set)
		s.run(1)
		require.Equal(t, lost, s.Publisher.Latest().Head.LostBefore > s.now.Unix(), set)
	}
}
