package statsd

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/appcount"
	"github.com/trailcount/trailcount/internal/testbed/stored"
)

// receive counts a packet, keeping the tags endpoint and zone.
func receive(packet string) (*packetCounter, *history.History) {
	tags := []string{"endpoint", "zone"}
	buffer := appcount.New(appcount.Config{Windows: stored.Windows, Tags: tags})
	c := &packetCounter{buffer: buffer, tags: tags, log: warn.New(func(string) {})}
	c.count([]byte(packet), stored.Noon)
	h := stored.NewHistory()
	buffer.Drain(h, time.Unix(stored.Noon+1, 0))
	return c, h
}

func TestCounters(t *testing.T) {
	type counts = map[series.Key]int64
	n := series.Key("n")
	for packet, want := range map[string]counts{
		"n:1|c":                                  {n: 1},
		"n:1|c\nn:2|c\n":                         {n: 3},
		"n:1|c\r\n\r\nn:+2|c\x00":                {n: 3},
		"n:1.5|c\nn:.5|c":                        {n: 2},
		"n:1e3|c\nn:2.5E+1|c":                    {n: 1025},
		"n:9007199254740993|c":                   {n: 9007199254740993},
		"n:1|c|@0.1":                             {n: 10},
		"n:1|c|@0.3\nn:1|c|@0.3\nn:1|c|@0.3":     {n: 10},
		"n:1:2:3|c":                              {n: 6},
		"n:1|c|#":                                {n: 1},
		"n:1|c||":                                {n: 1},
		"n:1|c|#other:x,,":                       {n: 1},
		"n:1|c|#zone:b,other:x,endpoint:/a:b":    {n.With("endpoint", "/a:b").With("zone", "b"): 1},
		"n:1|c|#zone:,endpoint":                  {n.With("endpoint", "unknown").With("zone", "unknown"): 1},
		"n:1|c|#zone:b|@0.5":                     {n.With("zone", "b"): 2},
		"n:1|c|#zone:b|c:0123abc|T1741608000|e:": {n.With("zone", "b"): 1},
		"shop.orders-2 é/x:4|c":                  {"shop.orders-2 é/x": 4},
		strings.Repeat("n:1|c\n", 10_900):        {n: 10_900},
	} {
		c, h := receive(packet)
		assert.Equal(t, want, stored.Counts(h), "%.80q", packet)
		assert.Zero(t, c.refused.Load()+c.skipped.Load(), "%.80q", packet)
	}
}

func TestTimers(t *testing.T) {
	for packet, want := range map[string]struct {
		count int64
		mean  float64
	}{
		"t:12|ms":                 {1, 12},
		"t:0|ms":                  {1, 0},
		"t:0.25|h\nt:0.75|d":      {2, 0.5},
		"t:10:20:30|d|#zone:a":    {3, 20},
		"t:10|ms|@0.25\nt:20|ms":  {5, 12},
		"t:1e1:10|ms|@0.4|c:0123": {5, 10},
	} {
		_, h := receive(packet)
		durations := stored.Latency(h, "t")
		assert.Equal(t, want.count, durations.Count(), packet)
		assert.InDelta(t, want.mean, durations.MeanMillis(), 1e-9, packet)
	}
}

func TestBadLineIsRefusedAndTheRestOfItsPacketCounts(t *testing.T) {
	for _, bad := range []string{
		"x:-1|c", "x:-0.5|c", "x:-1|ms", "x:inf|c", "x:NaN|ms", "x:1e999|c", "x:0x10|c", "x:1_0|c", "x:|c", "x:one|c", ":1|c",
		"x:1|c|@0", "x:1|c|@-1", "x:1|c|@2", "x:1|c|@", "x:1|ms|@1e-320", "x:1", "x:1|", "x", "x:1|c:2|c", "n:|c", "\xff\xfe",
		strings.Repeat("x", 300) + ":1|c",
	} {
		c, h := receive("n:1|c\n" + bad + "\nn:2|c")
		assert.Equal(t, map[series.Key]int64{"n": 3}, stored.Counts(h), "%.40q", bad)
		assert.EqualValues(t, 1, c.refused.Load(), "%.40q", bad)
		assert.Len(t, h.Counters(), 1, "%.40q", bad)
		assert.Zero(t, h.LostBefore())
	}
	c, h := receive("n:1:-2:3|c\nn:4")
	assert.EqualValues(t, 4, stored.Total(h, "n"))
	assert.EqualValues(t, 2, c.refused.Load(), "one packed value, and a last line that was cut")
}

func TestOtherTypesAreSkipped(t *testing.T) {
	c, h := receive("g:-4|g\ns:user|s\nm:1|m\n_e{1,1}:a|b|#x\n_sc|up|0\nn:1|c")
	assert.Equal(t, map[series.Key]int64{"n": 1}, stored.Counts(h))
	assert.EqualValues(t, 5, c.skipped.Load())
	assert.Zero(t, c.refused.Load())
}

// Whatever comes before it, a good line counts, and only valid keys are stored.
func FuzzPacket(f *testing.F) {
	for _, seed := range []string{"a:1|c|@0.5|#zone:b,endpoint", "a:1:2.5|ms|T1", "_e{1,1}:a|b", "a:1e308|c|@1e-9", "\x00:\\|h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, packet string) {
		if strings.Contains(packet, "sentinel") || strings.Count(packet, "\n") > 500 {
			t.Skip()
		}
		_, h := receive(packet + "\nsentinel:7|c")
		counts := stored.Counts(h)
		require.EqualValues(t, 7, counts["sentinel"])
		for key, n := range counts {
			require.True(t, key.Valid(), "%q", key)
			require.GreaterOrEqual(t, n, int64(0))
		}
	})
}
