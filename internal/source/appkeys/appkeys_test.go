package appkeys

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

const start = 1741608000

func newConfig(t *testing.T, layout Layout, name string, servers ...string) *Config {
	pool, err := mempool.New(mempool.Config{Servers: servers, Timeout: 10 * time.Second})
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	windows, err := window.NewSet([]time.Duration{time.Minute, time.Hour, 2 * time.Hour}, 0)
	require.NoError(t, err)
	key, err := NewKey("SHOP", name, string(layout))
	require.NoError(t, err)
	var list []Server
	for _, server := range pool.Servers() {
		list = append(list, server)
	}
	return &Config{Servers: list, Prefix: "web", Keys: []Key{key}, Windows: windows, MaxSeries: 3, Log: warn.New(func(string) {})}
}

func sample(s *Sampler, second int64) []Result {
	s.Sample(context.Background(), time.Unix(second, 0))
	return s.Totals(time.Unix(second, 0))
}

func resume(t *testing.T, next, from *Sampler, second int64) {
	snapshot, notes := from.Save()
	require.NoError(t, next.Resume(snapshot, notes, time.Unix(second, 0)))
}

// oracle has what was added in each second.
type oracle map[int64]int64

// require wants exact sums, which are marked just if they have one of some seconds.
func (o oracle) require(t *testing.T, results []Result, doubtful ...int64) {
	t.Helper()
	require.Len(t, results, 3)
	for _, r := range results {
		var want int64
		for second, n := range o {
			if second >= r.Total.End-int64(r.Total.Window) && second < r.Total.End {
				want += n
			}
		}
		require.Equal(t, want, r.Total.Sum(), "%v at %d", r.Total.Window, r.Total.End-start)
		marked := slices.ContainsFunc(doubtful, func(second int64) bool { return second >= r.Total.End-int64(r.Total.Window) && second < r.Total.End })
		require.Equal(t, marked, r.Total.Missing > 0, "%v at %d", r.Total.Window, r.Total.End-start)
	}
}

func TestSamplerMatchesTheOracle(t *testing.T) {
	a, b := testbed.NewMemcached(t), testbed.NewMemcached(t)
	a.Set("SHOP_orders", "123456  ")
	cfg := newConfig(t, Total, "orders", a.Addr, b.Addr, strings.Replace(a.Addr, "127.0.0.1", "localhost", 1))
	s, added, random := NewSampler(cfg, time.Unix(start, 0)), oracle{}, rand.New(rand.NewPCG(1, 0))
	var doubtful []int64
	for second := int64(start); second < start+400; second++ {
		added.require(t, sample(s, second), doubtful...)
		switch m := []*testbed.Memcached{a, b}[random.IntN(2)]; random.IntN(80) {
		case 0:
			m.Command("flush_all")
			doubtful = append(doubtful, second)
		case 1:
			m.Command("delete " + cfg.nonceKey())
			doubtful = append(doubtful, second)
		case 2, 3, 4:
			next := NewSampler(cfg, time.Unix(start, 0))
			resume(t, next, s, second)
			s = next
		default:
			added[second] = random.Int64N(1 << 40)
			m.Incr("SHOP_orders", added[second])
		}
	}
}

func TestIncreaseAfterAGapIsSpread(t *testing.T) {
	a, b := testbed.NewMemcached(t), testbed.NewMemcached(t)
	s := NewSampler(newConfig(t, Total, "orders", a.Addr, b.Addr), time.Unix(start, 0))
	sample(s, start)
	a.Incr("SHOP_orders", 3*3600*10)
	b.Kill()
	for _, r := range sample(s, start+3*3600) {
		require.Equal(t, 10*int64(r.Total.Window), r.Total.Sum())
		require.Equal(t, 1, r.Total.Missing)
	}
	a.Kill()
	require.Empty(t, sample(s, start+3*3600+60))
}

func TestBaselineOutlastsAServersName(t *testing.T) {
	m := testbed.NewMemcached(t)
	m.Set("SHOP_orders", "100")
	before := NewSampler(newConfig(t, Total, "orders", m.Addr), time.Unix(start, 0))
	sample(before, start)
	m.Incr("SHOP_orders", 50)
	after := NewSampler(newConfig(t, Total, "orders", strings.Replace(m.Addr, "127.0.0.1", "localhost", 1)), time.Unix(start, 0))
	resume(t, after, before, start+1)
	oracle{start: 50}.require(t, sample(after, start+1))
}

func TestSecondReaderMatchesTheOracle(t *testing.T) {
	servers, added := []*testbed.Memcached{testbed.NewMemcached(t), testbed.NewMemcached(t)}, oracle{}
	add := func(second int64) {
		servers[second%2].Incr(fmt.Sprint("SHOP_orders_", second), second%97+1)
		added[second] += second%97 + 1
	}
	for second := int64(start - 8000); second < start; second += 7 {
		add(second)
	}
	cfg := newConfig(t, PerSecond, "orders", servers[0].Addr, servers[1].Addr)
	r := NewSecondReader(cfg)
	for second := int64(start); second < start+130; second += 5 {
		add(second - 1)
		add(second - 9) // late
		added.require(t, r.Read(context.Background(), time.Unix(second, 0), cfg.Keys))
	}
	servers[0].Command("flush_all")
	added.require(t, r.Read(context.Background(), time.Unix(start+130, 0), cfg.Keys), start+129)
	for _, result := range NewSecondReader(cfg).Read(context.Background(), time.Unix(start+135, 0), cfg.Keys) {
		require.Positive(t, result.Total.Missing, "a later reader knows of the flush too")
	}
}

func TestDiscover(t *testing.T) {
	m, refusing := testbed.NewMemcached(t), testbed.NewMemcached(t, "-X")
	for _, key := range []string{"SHOP_a", "SHOP_b%2F/é", "SHOP_c", "SHOP_d", "OTHER_a", "SHOP_a_1741608000", "SHOP_tc~n", "SHOP_x_tc~n"} {
		m.Set(key, "1")
	}
	m.Set("SHOP_page", "<html>")
	cfg := newConfig(t, Total, "*", m.Addr, refusing.Addr)
	found, err := cfg.Discover(context.Background())
	require.ErrorContains(t, err, "list the keys")
	require.Equal(t, "[SHOP a total SHOP b%2F/é total SHOP c total SHOP d total]", fmt.Sprint(found))

	s := NewSampler(cfg, time.Unix(start, 0))
	_, err = s.Search(context.Background(), time.Unix(start, 0))
	require.Error(t, err)
	sample(s, start)
	require.Equal(t, found[:cfg.MaxSeries], s.Keys())
	m.Command("delete SHOP_a")
	sample(s, start+3*3600)
	require.Equal(t, found[1:cfg.MaxSeries], s.Keys(), "a key that is long gone makes room")
}

// minute returns each series' sum in the shortest window, with a ? if it is marked.
func minute(results []Result) map[string]string {
	got := map[string]string{}
	for _, r := range results {
		if t := r.Total; t.Window == 60 {
			got[strings.ReplaceAll(string(t.Series), "\x00", " ")] = fmt.Sprint(t.Sum(), strings.Repeat("?", min(t.Missing, 1)))
		}
	}
	return got
}

func TestAnOldValueIsNeverTraffic(t *testing.T) {
	m := testbed.NewMemcached(t)
	const key, nonce = "SHOP_orders", "web_tc~n"
	for name, c := range map[string]struct {
		steps []map[string]string // an empty value deletes
		want  string
	}{
		"grows":         {[]map[string]string{{key: "1000007"}}, "7"},
		"decremented":   {[]map[string]string{{key: "999999"}, {key: "1000004"}}, "5?"},
		"away":          {[]map[string]string{{key: ""}, {}, {}, {key: "1000003"}}, "3?"},
		"evicted":       {[]map[string]string{{key: ""}, {key: "9"}}, "9?"},
		"evicted, anew": {[]map[string]string{{key: "9"}, {key: "11"}}, "11?"},
		"on a stand-in": {[]map[string]string{{key: ""}, {key: "4"}, {key: "1000001"}}, "5?"},
		"away with the nonce": {
			[]map[string]string{{key: "", nonce: ""}, {key: "4"}, {key: "1000001", nonce: "first"}}, "5?",
		},
	} {
		m.Set(key, "1000000")
		m.Set(nonce, "first")
		s, second := NewSampler(newConfig(t, Total, "orders", m.Addr), time.Unix(start, 0)), int64(start)
		got := sample(s, second)
		for _, step := range c.steps {
			for key, value := range step {
				if value == "" {
					m.Command("delete " + key)
				} else {
					m.Set(key, value)
				}
			}
			second++
			got = sample(s, second)
		}
		require.Equal(t, c.want, minute(got)["orders"], name)
		require.Equal(t, "0", minute(sample(s, second+60))["orders"], name)
	}
}

func searchAndSample(t *testing.T, s *Sampler, second int64) map[string]string {
	_, err := s.Search(t.Context(), time.Unix(second, 0))
	require.NoError(t, err)
	return minute(sample(s, second))
}

func TestANewKeyCountsFromNothing(t *testing.T) {
	m := testbed.NewMemcached(t)
	m.Set("SHOP_orders_old", "5000")
	s := NewSampler(newConfig(t, Total, "orders_*", m.Addr), time.Unix(start, 0))
	require.Equal(t, map[string]string{"orders_old": "0"}, searchAndSample(t, s, start))
	m.Incr("SHOP_orders_new", 20)
	require.Equal(t, map[string]string{"orders_old": "0", "orders_new": "20"}, searchAndSample(t, s, start+10))
	require.Equal(t, "20", minute(sample(s, start+60))["orders_new"])
	require.Equal(t, "10?", minute(sample(s, start+65))["orders_new"], "the window's edge is between the searches")
	require.Equal(t, "0", minute(sample(s, start+70))["orders_new"])
}

func TestTemplatesMakeTagsAndFoldTheSmallest(t *testing.T) {
	m := testbed.NewMemcached(t)
	cfg := newConfig(t, Total, "*", m.Addr)
	for _, text := range []string{"orders_{country}", "orders_failed_{why}_{country}"} {
		k, err := NewTemplate("SHOP", text, "")
		require.NoError(t, err)
		cfg.Keys = append(cfg.Keys, k)
	}
	s := NewSampler(cfg, time.Unix(start, 0))
	require.Equal(t, map[string]string{"orders": "0", "orders_failed": "0"}, searchAndSample(t, s, start))
	for key, n := range map[string]int64{"orders_se": 50, "orders_no": 40, "orders_dk": 30, "orders_fi": 2, "orders_is": 1, "orders_failed_card_new_zealand": 7, "refunds": 3} {
		m.Incr("SHOP_"+key, n)
	}
	require.Equal(t, map[string]string{"orders": "0", "orders_failed": "0"}, minute(sample(s, start+1)))
	require.EqualValues(t, start, s.Totals(time.Unix(start+1, 0))[0].Total.End, "the windows wait for the next search")
	want := map[string]string{
		"orders": "123", "orders country se": "50", "orders country no": "40", "orders country dk": "30", "orders country other": "3",
		"orders_failed": "7", "orders_failed country new_zealand why card": "7", "refunds": "3",
	}
	require.Equal(t, want, searchAndSample(t, s, start+2))

	next := NewSampler(cfg, time.Unix(start+3, 0))
	resume(t, next, s, start+3)
	require.Equal(t, want, searchAndSample(t, next, start+3))
	maps.Copy(want, map[string]string{"orders": "123?", "orders country other": "3?", "orders_failed": "7?"})
	require.Equal(t, want, minute(sample(next, start+50)), "a search is overdue")
}

func TestBadTemplatesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"orders": "no {tag}", "orders_{a": "brace", "orders_{a{b}}": "brace", "orders_{}": "tag name", "{a}_{b}": "name its counter",
		"o_{a}{b}": "no text between", "o_{a}_{a}": "twice", "o_{host}": "tag name", "o_*_{a}": "has a *", "o {a}": "cannot be used",
		"o_{a b}": "space", "o_${A}": "environment", strings.Repeat("o", 250) + "{a}": "250",
	} {
		_, err := NewTemplate("SHOP", text, "")
		require.ErrorContains(t, err, want, text)
		require.ErrorContains(t, err, "templates: ")
	}
	_, err := NewTemplate("SHOP", "o_{a}", "PER_SECOND")
	require.ErrorContains(t, err, `needs layout "total"`)
	require.ErrorContains(t, Distinct([]Key{{"SHOP", "o", Total}, {"SHOP", "o_{a}", Template}}), `both make the counter "o"`)
}
