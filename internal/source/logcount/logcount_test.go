package logcount

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

const noon = 1741608000

// seconds has the requests of each series and second.
type seconds map[series.Key]map[int64]int64

func (s seconds) Count(key *history.Series, _ series.Class, second, n, _ int64) {
	if key.Key.Counter() == requests {
		if s[key.Key] == nil {
			s[key.Key] = map[int64]int64{}
		}
		s[key.Key][second-noon] += n
	}
}

func (seconds) Summarize(record.Kind, *history.Series, int64, int64, []byte) {}

func newCounter(t *testing.T, o Options) (*Counter, seconds) {
	kind, err := NewKind(o)
	require.NoError(t, err)
	counted := seconds{}
	return kind.NewCounter(counted, warn.New(func(string) {})), counted
}

func TestWhichRejectedLinesAreALoss(t *testing.T) {
	// Each word is a second: g is a good line, j is junk and r a request in another format.
	for script, want := range map[string]struct{ lost, doubtful bool }{
		"g gjg g":                           {},
		"g grg g grrg":                      {},
		"g r . . . . . . . . . . . . . . g": {},
		"g " + strings.Repeat("j", 60) + " . . . . g":   {},
		"rg " + strings.Repeat("gggggggggggggggr ", 20): {},
		"r":                                  {doubtful: true},
		"r . . . . . . . . . . .":            {lost: true},
		"g rrr":                              {lost: true},
		"grrrg":                              {lost: true},
		"g r . r . r g":                      {lost: true},
		strings.Repeat("j", 20):              {lost: true},
		"g" + strings.Repeat("j", 140) + "g": {lost: true},
		"g" + strings.Repeat(" jjjjjjj", 4):  {lost: true},
		strings.Repeat("grgr ", 6):           {lost: true},
	} {
		c, _ := newCounter(t, Options{Format: "combined"})
		bad, good := c.File("bad.log"), c.File("good.log")
		doubtful := false
		for i, word := range strings.Fields(script) {
			now := noon + int64(i)
			r := loggen.New(1).At(time.Unix(now, 0))
			lines := strings.NewReplacer("g", r.Combined(), "j", "\tat some.Frame(File:1)\n", "r", r.JSON(), ".", "").Replace(word)
			bad.Count([]byte(lines), Bounds{Latest: now})
			good.Count([]byte(r.Combined()), Bounds{Latest: now}) // which must hide nothing
			_, doubtful = c.Review(now)
		}
		require.Equal(t, want.lost, len(c.Lost) > 0, script)
		require.Equal(t, want.doubtful, doubtful, script)
	}
}

func TestALineWithinTheGraceCountsInItsOwnSecond(t *testing.T) {
	c, counted := newCounter(t, Options{})
	c.Grace = 14
	for _, ago := range []int64{0, 14, 15, 600} {
		c.File("access.log").Count([]byte(loggen.New(1).At(time.Unix(noon-ago, 0)).Combined()), Bounds{Earliest: noon, Latest: noon + 1})
	}
	c.Flush()
	require.Equal(t, seconds{requests: {0: 3, -14: 1}}, counted)
	require.Equal(t, []int64{2, 600}, []int64{c.Late, c.Lag})
}

func TestTagsRoutesAndExclusions(t *testing.T) {
	c, counted := newCounter(t, Options{
		Format: `$msec "$request" $status $bytes_sent $upstream_cache_status`, Tags: []string{" Route", "cache=$upstream_cache_status"},
		Routes: []string{"/users/{id}"}, Exclude: []string{"/healthz"},
	})
	lines := `1741608000 "GET /users/7?a=b HTTP/1.1" 200 1 HIT
1741608000 "GET /users/8 HTTP/1.1" 404 1 HIT
1741608000 "GET /healthz HTTP/1.1" 200 1 HIT
1741608000 "GET /x HTTP/1.1" 200 1 -`
	c.File("access.log").Count([]byte(lines), Bounds{Latest: noon})
	c.Flush()
	require.Equal(t, seconds{"requests\x00cache\x00HIT\x00route\x00/users/{id}": {0: 2}, "requests\x00cache\x00unknown\x00route\x00unmatched": {0: 1}}, counted)
	require.EqualValues(t, 1, c.Excluded)
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, o := range map[string]Options{
		`tags: "client"`:          {Tags: []string{"client"}},
		`tags: tag name "host"`:   {Tags: []string{"host=$host"}},
		`tags: tag name "period"`: {Tags: []string{"period=$host"}},
		"two different things":    {Tags: []string{"code", "code=$host"}},
		`latency_tags: "cache"`:   {LatencyTags: []string{"cache"}},
		`top: "code"`:             {Top: []string{"code"}},
		"thresholds: 0s":          {Thresholds: []time.Duration{0}},
		`routes: `:                {Routes: []string{"users"}},
		`$upstream_cache_status`:  {Format: "$status $bytes_sent", Tags: []string{"cache=$upstream_cache_status"}},
	} {
		_, err := NewKind(o)
		require.ErrorContains(t, err, want)
	}
}
