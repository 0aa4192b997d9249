package feed

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/stored"
)

func newSource(t testing.TB, flags Flags, in io.Reader) *Source {
	s, err := New(flags, stored.Windows, nil, in, warn.New(func(string) {}))
	require.NoError(t, err)
	return s
}

// countInto reads all of a text into a history.
func countInto(t testing.TB, h *history.History, flags Flags, text string) (*Source, writer.Progress) {
	s := newSource(t, flags, strings.NewReader(text))
	require.NoError(t, s.Read())
	return s, s.Count(h, time.Now())
}

var (
	sums      = Flags{Sum: []string{"m.v"}, Tags: []string{"zone"}}
	increases = Flags{Increase: []string{"m.v"}}
)

func TestSums(t *testing.T) {
	h := stored.NewHistory()
	s, progress := countInto(t, h, sums, strings.Join([]string{
		"\ufeffm v=1i", "m v=2u 1", "m v=1.5\r", "", "# a comment", "m v=0.5,w=9i",
		"m,zone=a\\ b,host=x v=7i", "m w=9i", "other v=9i",
		"m text=\"two\nm v=100i\",v=10i",
		"m text=\"" + strings.Repeat("x", 200_000) + "\",v=20i",
		"m v=9007199254740993i",
	}, "\n"))
	assert.Equal(t, map[series.Key]int64{"m_v": 9007199254740993 + 35, series.Key("m_v").With("zone", "a b"): 7}, stored.Counts(h))
	assert.Zero(t, s.refused)
	assert.Zero(t, progress.LostBefore)
}

func TestBadValueIsRefusedAndMarksNothing(t *testing.T) {
	for _, bad := range []string{"m v=-1i", "m v=-0.5", `m v="3"`, "m v=true", "m v=Inf", "m v=NaN", "m v=1e999", "m v=", "m", "m,zone v=1i", "m v=1i x"} {
		h := stored.NewHistory()
		s, progress := countInto(t, h, sums, "m v=1i\n"+bad+"\nm v=2i\n")
		assert.EqualValues(t, 3, stored.Total(h, "m_v"), bad)
		assert.EqualValues(t, 1, s.refused, bad)
		assert.Zero(t, progress.LostBefore, bad)
		assert.Contains(t, h.Snapshot().Head.Health, record.HealthField{Name: "values_refused", Value: 1})
	}
}

func TestTextThatHidesMetricsIsMarked(t *testing.T) {
	for _, text := range []string{
		"m text=\"open\nm v=5i\nm text=\"x\"\nm v=2i\n",
		"m text=\"" + strings.Repeat("x", 2*maxMetricBytes) + "\",v=5i\nm v=2i\n",
	} {
		h := stored.NewHistory()
		_, progress := countInto(t, h, sums, text)
		assert.EqualValues(t, 2, stored.Total(h, "m_v"))
		assert.Positive(t, progress.LostBefore)
	}
}

func TestMetricCountsBeforeTheNextComesAndAnOpenQuoteHoldsTheCountBack(t *testing.T) {
	in, out := io.Pipe()
	s, h := newSource(t, sums, in), stored.NewHistory()
	ended := make(chan error)
	go func() { ended <- s.Read() }()
	await := func(text string, done func(writer.Progress) bool) {
		_, err := io.WriteString(out, text)
		require.NoError(t, err)
		testbed.Eventually(t, func() error {
			if p := s.Count(h, time.Now().Add(time.Minute)); !done(p) {
				return fmt.Errorf("after %q: %+v", text, p)
			}
			return nil
		})
	}
	await("m v=1i\n", func(writer.Progress) bool { return stored.Total(h, "m_v") == 1 })
	await("m text=\"open\nm v=1i\n", func(p writer.Progress) bool { return p.Through <= time.Now().Unix() })
	require.NoError(t, out.Close())
	require.NoError(t, <-ended)
}

func TestIncreases(t *testing.T) {
	for name, c := range map[string]struct {
		text   string
		want   int64
		marked bool
	}{
		"the first value is a baseline": {"m v=500i\nm v=520i\nm v=520i\nm v=530i", 30, false},
		"each series has its own":       {"m,i=a v=500i\nm,i=b v=9i\nm,i=a v=501i\nm,i=b v=19i", 11, false},
		"a restart":                     {"m v=500i\nm v=520i\nm v=3i\nm v=7i", 27, true},
		"a batch that is sent again":    {"m v=500i 1\nm v=520i 2\nm v=500i 1\nm v=520i 2\nm v=530i 3", 30, false},
		"a clock that is set back":      {"m v=500i 9\nm v=520i 1\nm v=530i 2", 30, false},
		"the largest counters":          {"m v=18446744073709551600u\nm v=18446744073709551615u", 15, false},
		"fractions":                     {"m v=0.75\nm v=1.25\nm v=2.75", 2, false},
		"a bad value is no restart":     {"m v=500i\nm v=-1i\nm v=510i", 10, false},
	} {
		h := stored.NewHistory()
		_, progress := countInto(t, h, increases, c.text)
		assert.Equal(t, c.want, stored.Total(h, "m_v"), name)
		assert.Equal(t, c.marked, progress.LostBefore > 0, name)
	}
}

func TestLaterRunOwnsUpToTheGrowthBeforeItsBaselines(t *testing.T) {
	h := stored.NewHistory()
	h.LoseBefore(stored.Noon)
	_, progress := countInto(t, h, increases, "m v=500i")
	assert.GreaterOrEqual(t, progress.LostBefore, time.Now().Unix()-5)
}

func TestVanishedSeriesAreForgottenAndTheirNumberIsBounded(t *testing.T) {
	known := samples{}
	for i := range uint64(maxSamples) {
		known.growth(seriesID{tags: i}, sample{seen: stored.Noon})
	}
	_, change := known.growth(seriesID{tags: maxSamples}, sample{seen: stored.Noon})
	assert.Equal(t, untracked, change)
	known.growth(seriesID{tags: 7}, sample{seen: stored.Noon + 60})
	known.forgetVanished(time.Unix(stored.Noon+1, 0).Add(forgetAfter))
	assert.Len(t, known, 1)
}

func TestTimings(t *testing.T) {
	h := stored.NewHistory()
	countInto(t, h, Flags{Time: []string{"m.v:s", "m.w:us"}}, "m v=0.012,w=1500i\nm v=1i")
	assert.InDelta(t, 506, stored.Latency(h, "m_v").MeanMillis(), 1e-9)
	assert.InDelta(t, 1.5, stored.Latency(h, "m_w").MeanMillis(), 1e-9)
}

func TestMeasurementsAndFieldsWithDots(t *testing.T) {
	h := stored.NewHistory()
	countInto(t, h, Flags{Sum: []string{"a.b.c", "d.e.f", "quiet.v"}}, "a.b c=1i\nd e.f=2i")
	assert.Equal(t, map[series.Key]int64{"a.b_c": 1, "d_e.f": 2}, stored.Counts(h))
	assert.Equal(t, []record.Counter{{Name: "a.b_c"}, {Name: "d_e.f"}, {Name: "quiet_v"}}, h.Counters())
}

func TestBadFlagsAreNamed(t *testing.T) {
	for want, flags := range map[string]Flags{
		"nothing to count":             {},
		`sum: "net" is not`:            {Sum: []string{"net"}},
		`increase: "net." is not`:      {Increase: []string{"net."}},
		"repeat the flag":              {Sum: []string{"net.a,net.b"}},
		"needs the field's unit":       {Time: []string{"http.time"}},
		`"http.time:weeks" needs`:      {Time: []string{"http.time:weeks"}},
		"would count under a_b_c":      {Sum: []string{"a_b.c", "a.b_c"}},
		"as --sum m.v does":            {Sum: []string{"m.v"}, Increase: []string{"m.v"}},
		`tags: tag name "host" must b`: {Sum: []string{"m.v"}, Tags: []string{"host"}},
	} {
		_, err := New(flags, stored.Windows, nil, nil, nil)
		assert.ErrorContains(t, err, want)
	}
}

// A good line after any text counts, unless the loss is marked.
func FuzzLines(f *testing.F) {
	for _, seed := range []string{"m v=1i", "m text=\"a\nb\"", "m,a=\\\n v=1", "#\r\n\n m v=", "m text=\"open"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "sentinel") {
			t.Skip()
		}
		h := stored.NewHistory()
		_, progress := countInto(t, h, Flags{Sum: []string{"sentinel.v"}}, text+"\nsentinel v=7i\n")
		if progress.LostBefore == 0 {
			require.EqualValues(t, 7, stored.Total(h, "sentinel_v"))
		}
	})
}
