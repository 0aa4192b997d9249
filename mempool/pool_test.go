//go:build unix

package mempool

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

func newPool(t testing.TB, cfg Config) *Pool {
	if cfg.Timeout == 0 {
		cfg.Timeout = 20 * time.Second
	}
	p, err := New(cfg)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func poolOn(t testing.TB, protocol Protocol, servers ...string) *Pool {
	return newPool(t, Config{Servers: servers, Protocol: protocol})
}

var protocols = []Protocol{Text, Binary}

func inBothProtocols(t *testing.T, test func(*testing.T, Protocol)) {
	for _, protocol := range protocols {
		t.Run(string(protocol), func(t *testing.T) { test(t, protocol) })
	}
}

func awaitConnections(t *testing.T, m *testbed.Memcached, want int) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if got := m.Stat("curr_connections") - 1; got != want {
			return fmt.Errorf("%d connections, want %d", got, want)
		}
		return nil
	})
}

func TestBucket(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		ctx, m := t.Context(), testbed.NewMemcachedSocket(t)
		b := poolOn(t, protocol, m.Addr).Bucket("")

		_, err := b.Get(ctx, "a")
		require.ErrorIs(t, err, ErrMiss)
		require.NoError(t, b.Set(ctx, "a", []byte("text")))
		require.Regexp(t, `^HD t(359\d|3600)$`, m.Command("mg DEFAULT_a t"))
		require.NoError(t, b.SetWithExpiry(ctx, "long", nil, 40*24*time.Hour))
		require.Regexp(t, `^HD t345\d{4}$`, m.Command("mg DEFAULT_long t"))
		require.NoError(t, b.SetWithExpiry(ctx, "kept", nil, 0))
		require.Equal(t, "HD t-1", m.Command("mg DEFAULT_kept t"))

		require.NoError(t, b.SetWithExpiry(ctx, "kept", nil, -time.Second))
		require.Equal(t, "EN", m.Command("mg DEFAULT_kept t"))
		for _, want := range []uint64{1 << 40, 2 << 40} {
			total, err := b.Increment(ctx, "n", 1<<40)
			require.NoError(t, err)
			require.Equal(t, want, total)
		}
		require.Regexp(t, `^HD t(359\d|3600)$`, m.Command("mg DEFAULT_n t"))

		awaitConnections(t, m, DefaultConnections)
		before := m.Stat("total_connections")
		_, err = b.Increment(ctx, "a", 1)
		require.ErrorContains(t, err, "non-numeric")
		require.ErrorContains(t, b.Set(ctx, "big", make([]byte, 2<<20)), "too large")
		for range 2 * DefaultConnections {
			text, err := b.GetString(ctx, "a")
			require.NoError(t, err)
			require.Equal(t, "text", text)
		}
		require.Equal(t, before, m.Stat("total_connections"), "a refusal costs no connection")

		require.NoError(t, b.Delete(ctx, "a"))
		require.ErrorIs(t, b.Delete(ctx, "a"), ErrMiss)
		require.ErrorContains(t, b.Set(ctx, "a\r\nflush_all", nil), "control character")
		_, err = b.GetMulti(ctx, []string{strings.Repeat("k", 250)})
		require.ErrorContains(t, err, "258 bytes")
	})
}

func TestCompareAndSwap(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		ctx, s := t.Context(), poolOn(t, protocol, testbed.NewMemcached(t).Addr).Servers()[0]
		require.NoError(t, s.CompareAndSwap(ctx, "k", Item{Value: []byte("1")}, 0))
		require.ErrorIs(t, s.CompareAndSwap(ctx, "k", Item{Value: []byte("2")}, 0), ErrConflict)
		items, err := s.GetMulti(ctx, []string{"k"})
		require.NoError(t, err)
		require.NoError(t, s.CompareAndSwap(ctx, "k", items["k"], 0))
		require.ErrorIs(t, s.CompareAndSwap(ctx, "k", items["k"], 0), ErrConflict)
		require.ErrorIs(t, s.CompareAndSwap(ctx, "absent", items["k"], 0), ErrConflict)
	})
}

func TestJavaAndGoReadEachOthersKeys(t *testing.T) {
	servers := []string{testbed.NewMemcached(t).Addr}
	for n := 2; n <= 3; n++ {
		servers = append(servers, testbed.NewMemcached(t).Addr)
		prefix := "ON" + strconv.Itoa(n)
		buckets := []*Bucket{poolOn(t, Text, servers...).Bucket(prefix), poolOn(t, Binary, servers...).Bucket(prefix)}
		testbed.Java(t, servers, "set", prefix+"_a-rather-long-key-from-java-", "1000")
		want := map[string][]byte{}
		var keys []string
		for i := range 1000 {
			keys = append(keys, fmt.Sprint("a-rather-long-key-from-java-", i))
			want[keys[i]] = fmt.Append(nil, "java é ", i)
			require.NoError(t, buckets[i%2].Set(t.Context(), fmt.Sprint("go", i), fmt.Append(nil, "go é ", i)))
		}
		for _, b := range buckets {
			got, err := b.GetMulti(t.Context(), append(keys, "absent"))
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		testbed.Java(t, servers, "get", prefix+"_go", "1000")
	}
}

func TestManyCallersUseFiveConnections(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		m := testbed.NewMemcached(t)
		before := m.Stat("total_connections")
		b := poolOn(t, protocol, m.Addr).Bucket("")
		var wg sync.WaitGroup
		for range 200 {
			wg.Go(func() {
				for range 500 {
					_, err := b.Increment(t.Context(), "n", 1)
					assert.NoError(t, err)
				}
			})
		}
		wg.Wait()
		total, err := b.GetString(t.Context(), "n")
		require.NoError(t, err)
		require.Equal(t, "100000", total)
		require.Equal(t, before+5, m.Stat("total_connections"))
	})
}

func TestPoolsHoldFiveEachUnlessShared(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		m := testbed.NewMemcached(t)
		var pools []*Pool
		for range 31 {
			pools = append(pools, poolOn(t, protocol, m.Addr))
		}
		awaitConnections(t, m, 155)
		for i, p := range pools {
			p.Close()
			var err error
			pools[i], err = Shared(Config{Servers: []string{m.Addr}, Protocol: protocol})
			require.NoError(t, err)
		}
		awaitConnections(t, m, 5)
		for _, p := range pools[1:] {
			p.Close()
			p.Close()
		}
		require.NoError(t, pools[0].Bucket("").Set(t.Context(), "k", nil))
		pools[0].Close()
		awaitConnections(t, m, 0)
		require.ErrorContains(t, pools[0].Bucket("").Set(t.Context(), "k", nil), "closed")
	})
}

func TestDeadServerHoldsUpNoOtherAndIsRedialled(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		ctx, dead, live := t.Context(), testbed.NewMemcached(t), testbed.NewMemcached(t)
		p := poolOn(t, protocol, dead.Addr, live.Addr)
		keys := strings.Fields("a b c d e f g h")
		for _, key := range keys {
			require.NoError(t, p.Bucket("").Set(ctx, key, []byte(key)))
		}
		dead.Kill()
		values, err := p.Bucket("").GetMulti(ctx, keys)
		require.ErrorContains(t, err, dead.Addr)
		require.NotErrorIs(t, err, ErrMiss)
		require.Len(t, values, live.Stat("curr_items"))
		require.NotEmpty(t, values)

		dead.Restart()
		awaitConnections(t, dead, 5)
		dead.Restart()
		require.NoError(t, p.Servers()[0].Set(ctx, "k", nil, 0), "a restart between calls goes unnoticed")
	})
}

func TestFrozenServerEndsCallsAtTheirDeadline(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		m := testbed.NewMemcached(t)
		b := newPool(t, Config{Servers: []string{m.Addr}, Protocol: protocol, Connections: 1, Timeout: time.Hour}).Bucket("")
		require.NoError(t, b.Set(t.Context(), "k", []byte("v")))
		m.Signal(syscall.SIGSTOP)
		time.Sleep(100 * time.Millisecond)
		for range 2 { // first on the connection, then waiting for one
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			_, err := b.Get(ctx, "k")
			cancel()
			require.Error(t, err)
			require.NotErrorIs(t, err, ErrMiss)
		}
		m.Signal(syscall.SIGCONT)
		_, err := b.Get(t.Context(), "other")
		require.ErrorIs(t, err, ErrMiss, "the late reply is not taken for this one")
	})
}

func TestEachKey(t *testing.T) {
	m := testbed.NewMemcached(t)
	m.Set("a%b+é", "1")
	var keys []string
	visit := func(key string, itemBytes int) {
		keys = append(keys, key)
		require.Positive(t, itemBytes)
	}
	testbed.Eventually(t, func() error { return poolOn(t, Text, m.Addr).Servers()[0].EachKey(t.Context(), visit) })
	require.Equal(t, []string{"a%b+é"}, keys)
	require.ErrorIs(t, poolOn(t, Text, testbed.NewMemcached(t, "-X").Addr).Servers()[0].EachKey(t.Context(), visit), ErrRefused)
	require.ErrorIs(t, poolOn(t, Binary, m.Addr).Servers()[0].EachKey(t.Context(), visit), ErrRefused)
}

func TestBadConfigNamesTheOption(t *testing.T) {
	for want, cfg := range map[string]Config{
		"servers: none":       {},
		`servers: "a:b"`:      {Servers: []string{"a:b"}},
		`servers: "tcp://a"`:  {Servers: []string{"tcp://a"}},
		"protocol: \"udp\"":   {Servers: []string{"a"}, Protocol: "udp"},
		"zero byte":           {Servers: []string{"a"}, Protocol: Binary, Username: "u", Password: "p\x00"},
		"listed twice":        {Servers: []string{"a", "a:11211"}},
		"connections":         {Servers: []string{"a"}, Connections: -1},
		"both or neither":     {Servers: []string{"a"}, Username: "u"},
		"no space or line br": {Servers: []string{"a"}, Username: "u", Password: "p\r\n"},
	} {
		require.ErrorContains(t, cfg.Validate(), want)
	}
}

// Values are empty, larger than any buffer, and full of what ends a text reply.
func TestGetMultiReturnsWhatEitherProtocolStored(t *testing.T) {
	m := testbed.NewMemcached(t, "-I", "4m")
	servers := []*Server{poolOn(t, Text, m.Addr).Servers()[0], poolOn(t, Binary, m.Addr).Servers()[0]}
	random, want := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	var keys []string
	for i := range 3000 {
		key := fmt.Sprint(strings.Repeat("k", random.IntN(246)), i)
		if keys = append(keys, key); i%3 == 1 {
			continue
		}
		repeats := random.IntN(100)
		if i%1500 == 0 {
			repeats = 250_000
		}
		want[key] = strings.Repeat(fmt.Sprint("\r\nEND\r\n\x81", i), repeats)
		require.NoError(t, servers[i%2].Set(t.Context(), key, []byte(want[key]), 0))
	}
	var versions []map[string]uint64
	for _, s := range servers {
		items, err := s.GetMulti(t.Context(), append(keys, keys[2]))
		require.NoError(t, err)
		require.Equal(t, len(want), len(items))
		versions = append(versions, map[string]uint64{})
		for key, item := range items {
			require.True(t, want[key] == string(item.Value), key)
			versions[len(versions)-1][key] = item.CAS
		}
	}
	require.Equal(t, versions[0], versions[1])
}

func TestServerBucket(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		m := testbed.NewMemcached(t)
		b := poolOn(t, protocol, m.Addr).Servers()[0].Bucket("web")
		require.NoError(t, b.Set(t.Context(), "web_a", []byte("1"), 0))
		require.Equal(t, "HD", strings.TrimSpace(m.Command("mg web_web_a")))
		items, err := b.GetMulti(t.Context(), []string{"a", "web_a"})
		require.NoError(t, err)
		require.Equal(t, map[string]Item{"web_a": {[]byte("1"), items["web_a"].CAS}}, items)
		require.NoError(t, b.CompareAndSwap(t.Context(), "web_a", items["web_a"], 0))
	})
}

func TestStats(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		m := testbed.NewMemcached(t, "-C")
		s := poolOn(t, protocol, m.Addr).Servers()[0]
		stats, err := s.Stats(t.Context())
		require.NoError(t, err)
		require.Equal(t, strconv.Itoa(m.Process.Process.Pid), stats["pid"])
		_, err = s.StatsOf(t.Context(), "nonsense")
		require.ErrorIs(t, err, ErrRefused)
		_, err = s.StatsOf(t.Context(), "slabs\r\nflush_all")
		require.ErrorContains(t, err, "not a group")
		stats, err = s.StatsOf(t.Context(), "settings")
		require.NoError(t, err)
		require.Equal(t, "no", stats["cas_enabled"])
	})
}

func TestFullServerNamesTheFix(t *testing.T) {
	m := testbed.NewMemcached(t, "-M", "-m", "2")
	m.Fill(1000)
	m.Fill(900_000)
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		b := newPool(t, Config{Servers: []string{m.Addr}, Protocol: protocol, Connections: 1}).Bucket("")
		for _, size := range []int{1000, 900_000} {
			require.ErrorContains(t, b.Set(t.Context(), "k", make([]byte, size)), "give it more (-m)")
			_, err := b.Get(t.Context(), "k")
			require.ErrorIs(t, err, ErrMiss, "the connection goes on")
		}
	})
}

func TestProxy(t *testing.T) {
	ctx, proxy := t.Context(), testbed.NewTwemproxy(t)
	s := poolOn(t, Text, proxy.Keys).Servers()[0]
	_, err := s.Stats(ctx)
	require.ErrorIs(t, err, ErrRefused)
	require.ErrorIs(t, s.EachKey(ctx, nil), ErrRefused)
	var keys []string
	for i := range 60 {
		keys = append(keys, fmt.Sprint("k", i))
		testbed.Eventually(t, func() error { return s.Set(ctx, keys[i], nil, 0) })
	}

	// Each shard dies in turn, so one of them is the greeting's.
	for _, shard := range proxy.Shards {
		held := shard.Stat("curr_items")
		shard.Kill()
		fixed := poolOn(t, Text, proxy.Keys).Servers()[0]
		items, err := fixed.GetMulti(ctx, keys)
		require.ErrorContains(t, err, "cannot reach one of its shards")
		require.Empty(t, items, "a get that spans a dead shard fails as a whole")
		shard.Restart()
		for _, key := range keys {
			testbed.Eventually(t, func() error { return fixed.Set(ctx, key, nil, 0) })
		}
		require.Equal(t, held, shard.Stat("curr_items"), "no key has moved")
	}

	left := len(keys) - proxy.Shards[0].Stat("curr_items")
	proxy.Shards[0].Kill()
	ejecting := poolOn(t, Text, proxy.Records).Servers()[0]
	testbed.Eventually(t, func() error {
		items, err := ejecting.GetMulti(ctx, keys)
		if err == nil {
			require.Len(t, items, left, "an ejected shard's keys are plain misses")
		}
		return err
	})
}

func TestDeadServerDoesNotRefuse(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		m := testbed.NewMemcached(t)
		s := poolOn(t, protocol, m.Addr).Servers()[0]
		awaitConnections(t, m, DefaultConnections)
		m.Kill()
		_, err := s.Stats(t.Context())
		require.Error(t, err)
		require.NotErrorIs(t, err, ErrRefused)
	})
}
