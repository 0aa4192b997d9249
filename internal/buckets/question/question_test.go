package question

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func ask(t *testing.T, pairs ...string) (q Question) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		require.NoError(t, q.Set(pairs[i], pairs[i+1]))
	}
	return q
}

func TestOneNameMeansEitherAndAllElseHoldsTogether(t *testing.T) {
	where := ask(t, "where", "zone=a", "where", "zone = b", "where", "host!=web-1", "where", "host!=web-2").Where
	assert.True(t, where.Allows("zone", "a"))
	assert.True(t, where.AllowsBytes("zone", []byte("b")))
	assert.False(t, where.Allows("zone", "c"))
	assert.False(t, where.Allows("host", "web-2"))
	assert.True(t, where.Allows("host", "web-3"))
	assert.True(t, where.Allows("route", "/"))
	assert.False(t, ask(t, "where", "zone=a", "where", "zone!=a").Where.Allows("zone", "a"))
	assert.Equal(t, "zone=a or b and host!=web-1 and host!=web-2", where.Sentence())
}

func TestPatternsAndClasses(t *testing.T) {
	for condition, values := range map[string]map[string]bool{
		"path=/":                {"/": true, "/a": false},
		"path=/api/":            {"/api/": true, "/api/a/b": true, "/api": false, "/apis/a": false},
		"path=/api/*":           {"/api/": true, "/api/a/b": true, "/api": false},
		"path=/api/{rest...}":   {"/api/a/b": true, "/b/api/a": false},
		"path=/api/{$}":         {"/api/": true, "/api/a": false},
		"path=/users/{id}/cart": {"/users/7/cart": true, "/users//cart": false, "/users/7/cart/": false},
		"path=/${x}":            {"/${x}": true, "/a": false},
		"route=/users/{name}":   {"/users/{id}": true, "/users/new": false, "/users/{rest...}": false},
		"route=/users/":         {"/users/{id}": true, "/users/new": true, "unmatched": false},
		"route=/cart":           {"/cart": true, "POST /cart": true, "GET /carts": false, "GET ": false},
		"route=/cart/":          {"GET /cart/{id}": true, "GET /cart": false},
		"route=GET /cart":       {"GET /cart": true, "POST /cart": false, "/cart": false},
		"route!=/healthz":       {"GET /healthz": false, "GET /cart": true},
		"vhost=/users/":         {"/users/": true, "/users/new": false},
		"status=5XX":            {"5xx": true, "503": true, "404": false, "5": false},
		"status=503":            {"503": true, "500": false, "5xx": false},
	} {
		where := ask(t, "where", condition).Where
		for value, want := range values {
			assert.Equal(t, want, where.Allows(where[0].Name, value), "%s on %s", condition, value)
		}
	}
	assert.False(t, Filter{Is(Path, "/api/")}.Allows(Path, "/api/a"))
	assert.True(t, Filter{Is(Path, "/api/")}.Allows(Path, "/api/"))
	assert.False(t, Filter{Is(Route, "/a/")}.AmongRoutes([]string{"/a/", "/a/b"}).Allows(Route, "/a/b"))
}

func TestFilteringALineAllocatesNothing(t *testing.T) {
	where := ask(t, "where", "path=/users/{id}/", "where", "path!=/users/1/a").Where
	path := []byte("/users/7/" + strings.Repeat("a", 100))
	assert.Zero(t, testing.AllocsPerRun(10, func() { where.AllowsBytes(Path, path) }))
}

func TestZonesAreSpelledAsInReport(t *testing.T) {
	assert.Equal(t, time.UTC, ask(t, "timezone", "utc").Location())
	assert.Equal(t, time.Local, ask(t, "timezone", "local").Location())
}

func TestMoments(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	now := time.Date(2026, 10, 25, 1, 10, 0, 0, time.UTC) // 02:10 in Berlin, for the second time that night
	for text, want := range map[string]string{
		"now":                       "2026-10-25T01:10:00Z",
		"20m":                       "2026-10-25T00:50:00Z",
		"1d2h":                      "2026-10-23T23:10:00Z",
		"02:05":                     "2026-10-25T01:05:00Z",
		"02:30":                     "2026-10-25T00:30:00Z",
		"14:05:09":                  "2026-10-24T12:05:09Z",
		"2026-10-24T14:05:00+01:00": "2026-10-24T13:05:00Z",
		"2026-10-24 14:05:00 UTC":   "2026-10-24T14:05:00Z",
		"2026-10-24 14:05":          "2026-10-24T12:05:00Z",
	} {
		assert.Equal(t, want, ask(t, "at", text).At.Time(now, berlin).UTC().Format(time.RFC3339), text)
	}
}

func TestBadWordsAreRefusedWithWhatWouldBeRight(t *testing.T) {
	for text, want := range map[string]string{
		"where route":              "NAME=VALUE",
		"where =a":                 "NAME=VALUE",
		"where zone==a":            "no ==",
		"where p99<=3":             "--require",
		"at yesterday":             "14:05",
		"at 1405":                  "14:05",
		"at 25:00":                 "14:05",
		"at -20m":                  "20 minutes back",
		"compare 0s":               "at least 1s",
		"window 25h":               "between 1s and 24h",
		"window 1.5s":              "whole number of seconds",
		"require p99":              "in quotes",
		"require p99<300":          "with a unit",
		"require p98<1s":           "p999",
		"require error_ratio<5":    "1%",
		"require requests>NaN":     "a number",
		"require bytes<1,5GB":      "a size",
		"timezone Mars/Olympus":    "Europe/Berlin",
		"by a,b,c,d,e,f,g,h,i":     "at most 8",
		"colour red":               "window, where",
		"where a=" + longestText(): "longer than",
	} {
		word, value, _ := strings.Cut(text, " ")
		err := new(Question).Set(word, value)
		assert.ErrorContains(t, err, want, "%.40s", text)
		assert.True(t, IsBad(err))
	}
	var q Question
	for i := range MaxConditions {
		require.NoError(t, q.Set("where", fmt.Sprint("host=", i)))
	}
	assert.ErrorContains(t, q.Set("where", "host=last"), "at most 64")
}

func longestText() string { return strings.Repeat("a", MaxTextBytes) }

func TestRequirements(t *testing.T) {
	for _, c := range []struct {
		text     string
		measured Measured
		status   int
		line     string
	}{
		{"error_ratio<0.01", Measured{Value: new(0.01)}, 1, "error_ratio<0.01 fails: error_ratio is 0.01"},
		{"error_ratio <= 7%", Measured{Value: new(7.0 / 100)}, 0, "error_ratio<=7% holds: error_ratio is 0.07"},
		{"P99<0.3s", Measured{Value: new(299.5)}, 0, "p99<0.3s holds: p99 is 299.5ms"},
		{"bytes>1MB", Measured{Value: new(1e6)}, 1, "bytes>1MB fails: bytes is 1000000"},
		{"rate>=2", Measured{Value: new(2.0), Doubt: "a host is missing"}, 3, "rate>=2 cannot be told: rate is 2, but a host is missing"},
		{"p50<1s", Measured{}, 3, "p50<1s cannot be told: there is no value"},
	} {
		result := ask(t, "require", c.text).Require[0].Check(c.measured)
		assert.Equal(t, c.status, result.Outcome.ExitStatus(), c.text)
		assert.Equal(t, c.line, result.String())
	}
	assert.Equal(t, CannotTell, Overall(nil))
	assert.Equal(t, CannotTell, Overall([]Result{{Outcome: Fails}, {Outcome: CannotTell}}))
	assert.Equal(t, Fails, Overall([]Result{{Outcome: Holds}, {Outcome: Fails}}))
}

func TestResolveSpellsNames(t *testing.T) {
	q, err := ask(t, "where", "ROUTE=/a/", "by", "Zone,zone").Resolve([]string{"route", "zone"})
	require.NoError(t, err)
	assert.Equal(t, []string{"zone"}, q.By)
	assert.True(t, q.Where.Has(Route) && q.Where.Allows(Route, "/a/b"))
	_, err = q.Resolve([]string{"route", "host"})
	assert.EqualError(t, err, "--by zone: nothing has that name, only host and route")
}

func TestAQuestionSpellsItself(t *testing.T) {
	q := ask(t, "by", "host, route", "where", "agent=it's me", "compare", "90m", "at", "14:05", "require", "p99<1s")
	assert.Equal(t, `where agent="it's me", by host and route, compared with 1h30m before`, q.Sentence())
	assert.Equal(t, `--where 'agent=it'\''s me' --by host,route --at 14:05 --compare 1h30m --require 'p99<1s'`, CommandLine(q.Flags()))
}

// Whatever is taken must spell itself in a way that is taken again, and means the same.
func FuzzSet(f *testing.F) {
	for _, value := range []string{"route=/a/{id}/", "a!=b", "status=5XX", "1d2h", "14:05", "2026-10-24T14:05:00+01:00", "p99<=3ms", "bytes>1 GiB", "a,b"} {
		f.Add(value, "/a/1/b")
	}
	now := time.Unix(1_800_000_000, 0)
	f.Fuzz(func(t *testing.T, value, path string) {
		for _, word := range []string{"window", "where", "by", "at", "compare", "require"} {
			var q, again Question
			if err := q.Set(word, value); err != nil {
				require.True(t, IsBad(err))
				continue
			}
			require.NoError(t, again.SetAll(q.Parameters()))
			require.Equal(t, q.Flags(), again.Flags())
			require.True(t, q.At.Time(now, time.UTC).Equal(again.At.Time(now, time.UTC)))
			require.Equal(t, q.Where.Allows(Path, path), again.Where.AllowsBytes(Path, []byte(path)))
		}
	})
}
