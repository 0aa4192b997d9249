package accesslog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// billedHost is a real log and its writer in virtual time, and a database in which
// a period replaces an earlier copy of itself.
type billedHost struct {
	t        *testing.T
	now      time.Time
	path     string
	lines    loggen.Generator
	requests []loggen.Request
	rotated  int
	// late is how old the stamps of lines are.
	late time.Duration
	// maxSeries is for the next start.
	maxSeries int

	source *Source // nil while the agent is stopped
	writer writer.Writer
	saved  *history.Snapshot
	notes  [][]byte

	hung    bool // whether gathers have stopped coming
	stored  map[billedPeriod]sums.Total
	byVhost map[billedSeries]sums.Total
	repeats int
	// unbilled has the periods whose last word is that they have seconds yet to be billed.
	unbilled map[window.Range]int64
}

type billedPeriod struct{ start, length int64 }

type billedSeries struct {
	billedPeriod
	key series.Key
}

func newBilledHost(t *testing.T) *billedHost {
	t.Parallel()
	h := &billedHost{
		t: t, now: time.Date(2025, 3, 10, 12, 7, 30, 0, time.UTC), path: filepath.Join(t.TempDir(), "access.log"),
		lines: loggen.New(1), maxSeries: 10, stored: map[billedPeriod]sums.Total{}, byVhost: map[billedSeries]sums.Total{},
	}
	h.unbilled = map[window.Range]int64{}
	t.Cleanup(h.kill)
	h.serve()
	return h
}

func (h *billedHost) start(period time.Duration) {
	h.kill()
	kind, err := logcount.NewKind(logcount.Options{Tags: []string{"vhost"}})
	require.NoError(h.t, err)
	windows, err := window.NewSet([]time.Duration{time.Minute}, window.DefaultDelay)
	require.NoError(h.t, err)
	head := history.FirstHead(record.Log, "a", h.now)
	log, counts := warn.New(func(text string) { h.t.Log(text) }), history.New(head, windows, h.maxSeries)
	h.source = New(Config{Prefix: "web", Logs: []Log{{Patterns: []string{h.path}, Kind: kind}}, Windows: windows, MaxSeries: h.maxSeries, Period: window.Length(period.Seconds())}, counts, log)
	h.writer = writer.Writer{
		History: counts, Source: h.source, Publisher: fleetcache.Publish(fleetcache.NewCache("web", nil, log), windows, time.Second),
		Save: func(part statefile.Part) { h.saved, h.notes = part.Snapshot, part.Notes },
	}
	if h.saved == nil {
		h.source.ReadBack(0, h.now)
	} else {
		h.source.Resume(h.saved, h.notes, true, h.now)
	}
	h.step()
}

func (h *billedHost) kill() {
	if h.source != nil {
		h.source.Close()
		h.source = nil
	}
}

func (h *billedHost) retire() {
	h.writer.History.Retire()
	h.step()
	h.kill()
}

func (h *billedHost) serve() {
	r := h.lines.At(h.now.Add(-h.late))
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	require.NoError(h.t, err)
	defer file.Close()
	_, err = file.WriteString(r.VhostCombined())
	require.NoError(h.t, err)
	require.NoError(h.t, os.Chtimes(h.path, h.now, h.now))
	h.requests = append(h.requests, r)
}

// rotate does as logrotate with compress.
func (h *billedHost) rotate() {
	name := func(n int) string { return fmt.Sprintf("%s.%d.gz", h.path, n) }
	for n := h.rotated; n > 0; n-- {
		require.NoError(h.t, os.Rename(name(n), name(n+1)))
	}
	text, err := os.ReadFile(h.path)
	require.NoError(h.t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(text) // Close reports a failure
	require.NoError(h.t, packer.Close())
	require.NoError(h.t, os.WriteFile(name(1), packed.Bytes(), 0o644))
	require.NoError(h.t, os.Chtimes(name(1), h.now, h.now))
	require.NoError(h.t, os.Remove(h.path))
	h.rotated++
}

func (h *billedHost) step() {
	for h.writer.Step(h.now) {
		continue
	}
	if h.hung {
		return
	}
	bill := h.source.Periods.Take(100, h.now)
	for _, u := range bill.Unbilled {
		h.unbilled[u.Span] = u.Seconds
		if u.Seconds == 0 {
			delete(h.unbilled, u.Span)
		}
	}
	for _, total := range bill.Totals {
		period := billedPeriod{total.End - int64(total.Window), int64(total.Window)}
		if total.Series.Tagged() && total.Series.Counter() == "bytes" {
			h.byVhost[billedSeries{period, total.Series}] = total
		}
		if total.Series == "bytes" {
			if _, ok := h.stored[period]; ok {
				h.repeats++
			}
			h.stored[period] = total
		}
	}
}

// pass serves a request at each step, and lets the agent count if it runs.
func (h *billedHost) pass(length, step time.Duration) {
	for end := h.now.Add(length); h.now.Before(end); {
		h.now = h.now.Add(step)
		if h.serve(); h.source != nil {
			h.step()
		}
	}
}

func (h *billedHost) served(from, to int64) (size int64) {
	for _, r := range h.requests {
		if r.Time.Unix() >= from && r.Time.Unix() < to {
			size += r.Size
		}
	}
	return size
}

func (h *billedHost) billed() (size, seconds, missing int64) {
	for _, total := range h.stored {
		size, seconds, missing = size+total.Sum(), seconds+total.Seconds, missing+int64(total.Missing)
	}
	return size, seconds, missing
}

// requireWholeBill retires the host, and wants every byte and every second once.
func (h *billedHost) requireWholeBill() {
	h.t.Helper()
	h.retire()
	size, seconds, missing := h.billed()
	require.Equal(h.t, []int64{h.served(0, record.Never), h.now.Unix() + 1 - h.requests[0].Time.Unix(), 0}, []int64{size, seconds, missing})
	for _, total := range h.byVhost {
		size -= total.Sum()
	}
	require.Zero(h.t, size, "the vhosts add up to the total")
	require.Empty(h.t, h.unbilled)
}

// requireRightOrMarked is for periods of one length.
func (h *billedHost) requireRightOrMarked() {
	h.t.Helper()
	for p, total := range h.stored {
		if total.Missing == 0 {
			require.Equal(h.t, h.served(p.start, p.start+p.length), total.Sum(), time.Unix(p.start, 0).UTC())
		}
	}
}

// stopForWeeks rotates the log each day.
func (h *billedHost) stopForWeeks() {
	h.start(time.Hour)
	h.pass(90*time.Minute, 20*time.Second)
	h.kill()
	for range 21 {
		h.rotate()
		h.pass(24*time.Hour, 40*time.Minute)
	}
}

func TestAStopOfWeeksLosesNoPeriod(t *testing.T) {
	h := newBilledHost(t)
	h.stopForWeeks()
	h.start(time.Hour)
	h.pass(2*time.Second, time.Second)
	h.start(time.Hour) // in the middle of the backlog
	h.pass(20*time.Minute, 5*time.Second)
	require.Less(t, len(h.saved.Of(record.Period)), 3, "what has been delivered is forgotten")
	h.requireWholeBill()
	h.requireRightOrMarked()
}

func TestLogsThatWentDuringAStopAreMissing(t *testing.T) {
	h := newBilledHost(t)
	h.stopForWeeks()
	for n := 15; n <= h.rotated; n++ {
		require.NoError(t, os.Remove(fmt.Sprintf("%s.%d.gz", h.path, n)))
	}
	h.start(time.Hour)
	h.pass(2*time.Hour, 10*time.Second)
	h.retire()
	h.requireRightOrMarked()
	size, _, missing := h.billed()
	require.Positive(t, missing)
	require.GreaterOrEqual(t, size, h.served(h.now.AddDate(0, 0, -14).Unix(), record.Never), "the logs that are left are counted")
}

func TestAChangeOfLengthCountsEachLineOnce(t *testing.T) {
	h := newBilledHost(t)
	for _, period := range []time.Duration{time.Hour, 5 * time.Minute, time.Minute, 30 * time.Minute, time.Hour} {
		h.start(period)
		h.pass(47*time.Minute, 10*time.Second)
		h.kill()
		h.pass(4*time.Minute, 10*time.Second)
	}
	h.start(time.Hour)
	h.pass(time.Minute, time.Second)
	h.requireWholeBill()
}

func TestAShorterLengthWaitsForThePeriodInProgress(t *testing.T) {
	h := newBilledHost(t)
	for _, period := range []time.Duration{time.Hour, 5 * time.Minute} {
		h.start(period)
		h.pass(time.Minute, 10*time.Second)
	}
	h.pass(time.Hour, 10*time.Second)
	h.requireWholeBill()
	h.requireRightOrMarked()
}

func TestALengthThatIsReplacedBeforeItBeginsTakesNoPeriod(t *testing.T) {
	h := newBilledHost(t)
	for _, period := range []time.Duration{30 * time.Minute, 20 * time.Minute, 5 * time.Minute} {
		h.start(period)
		h.pass(time.Minute, 10*time.Second)
	}
	h.pass(time.Hour, 10*time.Second)
	h.requireWholeBill()
}

func TestAChangeOfMaxSeriesLeavesRepeatsAsTheyWere(t *testing.T) {
	h := newBilledHost(t)
	for _, h.maxSeries = range []int{1, 10, 2, 1} {
		h.start(time.Minute)
		h.pass(3*time.Minute, time.Second)
	}
	require.Positive(t, h.repeats)
	h.requireWholeBill()
}

func TestAPeriodThatIsTakenUpAgainKeepsItsFirstPart(t *testing.T) {
	h := newBilledHost(t)
	h.start(time.Hour)
	h.pass(10*time.Minute, 10*time.Second)
	off := h.now.Unix() + 1
	h.start(0)
	h.pass(10*time.Minute, 10*time.Second)
	on := h.now.Unix() + 1
	h.start(time.Hour)
	h.pass(time.Hour, 10*time.Second)
	h.retire()
	size, _, _ := h.billed()
	require.Equal(t, h.served(0, off)+h.served(on, record.Never), size)
}

func TestNotesOfANewerFormatAreNotGuessedAt(t *testing.T) {
	h := newBilledHost(t)
	h.start(time.Hour)
	h.pass(10*time.Minute, 10*time.Second)
	h.notes[0] = bytes.Replace(h.notes[0], []byte(`"format":1`), []byte(`"format":3`), 1)
	patterns, files := h.source.Recognises(h.notes)
	require.Equal(t, []bool{true, false}, []bool{patterns, files}, "it may have counted our logs, and we cannot go on from it")
	h.kill()
	h.pass(time.Minute, 10*time.Second)
	h.start(time.Hour)
	require.Equal(t, h.now.Unix()+1, h.saved.Head.LostBefore)
	h.pass(time.Hour, 10*time.Second)
	_, _, missing := h.billed()
	require.EqualValues(t, 1, missing)
}

func TestOnlyTheLastFiveMinutesAreRepeated(t *testing.T) {
	h := newBilledHost(t)
	h.start(time.Minute)
	h.pass(time.Hour, 10*time.Second)
	require.Zero(t, h.repeats)
	h.start(time.Minute)
	h.pass(time.Minute, 10*time.Second)
	require.Equal(t, 5, h.repeats)
	h.requireWholeBill()
	h.requireRightOrMarked()
}

func TestWhatAHungTelegrafTookIsRepeated(t *testing.T) {
	h := newBilledHost(t)
	h.start(time.Minute)
	h.pass(3*time.Minute, 10*time.Second)
	clear(h.stored)
	h.hung = true
	h.pass(time.Hour, 10*time.Second)
	h.hung = false
	h.start(time.Minute)
	h.pass(time.Minute, 10*time.Second)
	h.requireWholeBill()
}

func TestAHostThatRetiresAndReturnsCompletesItsPeriod(t *testing.T) {
	h := newBilledHost(t)
	h.start(time.Hour)
	h.pass(10*time.Minute, 10*time.Second)
	h.requireWholeBill()
	h.pass(10*time.Minute, 10*time.Second)
	h.start(time.Hour)
	h.pass(time.Hour, 10*time.Second)
	h.requireWholeBill()
	h.requireRightOrMarked()
}

func TestOtherIsMarkedInAPeriodThatWasEmittedInPart(t *testing.T) {
	h := newBilledHost(t)
	h.maxSeries = 1
	h.start(time.Hour)
	h.retire()
	h.start(time.Hour)
	h.pass(2*time.Hour, 10*time.Second)
	var missing []int
	for _, start := range []time.Time{h.requests[0].Time, h.requests[0].Time.Add(time.Hour)} {
		other := h.byVhost[billedSeries{billedPeriod{start.Truncate(time.Hour).Unix(), 3600}, series.Key("bytes").With("vhost", series.Other)}]
		require.Positive(t, other.Sum())
		missing = append(missing, other.Missing)
	}
	require.Equal(t, []int{1, 0}, missing)
}

func TestPeriodsGoOnAfterTheClockWasADayAhead(t *testing.T) {
	h := newBilledHost(t)
	h.start(time.Hour)
	h.pass(time.Hour, time.Minute)
	h.now = h.now.Add(24 * time.Hour)
	h.pass(10*time.Minute, 10*time.Second)
	h.now = h.now.Add(-24 * time.Hour)
	h.pass(4*time.Hour, time.Minute)
	start := window.Floor(h.now.Unix(), 3600) - 3600
	last := h.stored[billedPeriod{start, 3600}]
	require.Equal(t, []int64{h.served(start, start+3600), 0}, []int64{last.Sum(), int64(last.Missing)})
}

func TestAHostThatDiesLeavesItsOpenPeriodUnbilled(t *testing.T) {
	h := newBilledHost(t)
	h.start(time.Hour)
	h.pass(10*time.Minute, 10*time.Second)
	noon := h.now.Truncate(time.Hour).Unix()
	require.Equal(t, map[window.Range]int64{{From: noon, To: noon + 3600}: 3600 - 450}, h.unbilled)

	h.pass(2*time.Hour, 10*time.Second)
	h.kill()
	require.Equal(t, map[window.Range]int64{{From: noon + 7200, To: noon + 10800}: 3600}, h.unbilled)
}

func TestARestartRepeatsThePeriodsOfAnHoursOutage(t *testing.T) {
	for _, period := range []time.Duration{15 * time.Minute, time.Hour} {
		t.Run(period.String(), func(t *testing.T) {
			h := newBilledHost(t)
			h.start(period)
			h.pass(113*time.Minute, 10*time.Second) // to just after 14:00
			delivered := maps.Clone(h.stored)
			h.pass(time.Hour-time.Minute, 10*time.Second)
			h.stored = delivered
			delete(h.stored, billedPeriod{h.now.Truncate(time.Hour).Add(-period).Unix(), int64(period.Seconds())})
			h.start(period)
			h.pass(time.Minute, 10*time.Second)
			h.requireWholeBill()
		})
	}
}

func TestMisplacedLinesMarkOnlyPeriodsThatTheyMayHaveLeft(t *testing.T) {
	for stop, wantMissing := range map[time.Duration]int64{time.Minute: 0, time.Hour: 2} {
		t.Run(stop.String(), func(t *testing.T) {
			h := newBilledHost(t)
			h.start(time.Hour)
			h.pass(5*time.Second, time.Second)
			h.late = time.Minute
			h.pass(time.Minute, time.Second)
			require.Zero(t, h.saved.Head.LostBefore)
			h.kill()
			h.pass(stop, 10*time.Second)
			h.start(time.Hour)
			require.Greater(t, h.saved.Head.LostBefore, h.now.Unix())
			h.retire()
			size, _, missing := h.billed()
			require.Equal(t, []int64{h.served(0, record.Never), wantMissing}, []int64{size, missing})
		})
	}
}
