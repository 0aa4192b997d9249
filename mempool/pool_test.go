//go:build unix

package mempool

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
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

func poolOn(t testing.TB, servers ...string) *Pool { return newPool(t, Config{Servers: servers}) }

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
	ctx, m := t.Context(), testbed.NewMemcachedSocket(t)
	b := poolOn(t, m.Addr).Bucket("")

	_, err := b.Get(ctx, "a")
	require.ErrorIs(t, err, ErrMiss)
	require.NoError(t, b.Set(ctx, "a", []byte("text")))
	require.Regexp(t, `^HD t(359\d|3600)$`, m.Command("mg DEFAULT_a t"))
	require.NoError(t, b.SetWithExpiry(ctx, "long", nil, 40*24*time.Hour))
	require.Regexp(t, `^HD t345\d{4}$`, m.Command("mg DEFAULT_long t"))
	require.NoError(t, b.SetWithExpiry(ctx, "kept", nil, 0))
	require.Equal(t, "HD t-1", m.Command("mg DEFAULT_kept t"))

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
}

func TestCompareAndSwap(t *testing.T) {
	ctx, s := t.Context(), poolOn(t, testbed.NewMemcached(t).Addr).Servers()[0]
	require.NoError(t, s.CompareAndSwap(ctx, "k", Item{Value: []byte("1")}, 0))
	require.ErrorIs(t, s.CompareAndSwap(ctx, "k", Item{Value: []byte("2")}, 0), ErrConflict)
	items, err := s.GetMulti(ctx, []string{"k"})
	require.NoError(t, err)
	require.NoError(t, s.CompareAndSwap(ctx, "k", items["k"], 0))
	require.ErrorIs(t, s.CompareAndSwap(ctx, "k", items["k"], 0), ErrConflict)
}

func TestJavaAndGoReadEachOthersKeys(t *testing.T) {
	servers := []string{testbed.NewMemcached(t).Addr}
	for n := 2; n <= 3; n++ {
		servers = append(servers, testbed.NewMemcached(t).Addr)
		prefix := "ON" + strconv.Itoa(n)
		b := poolOn(t, servers...).Bucket(prefix)
		testbed.Java(t, servers, "set", prefix+"_a-rather-long-key-from-java-", "1000")
		want := map[string][]byte{}
		var keys []string
		for i := range 1000 {
			keys = append(keys, fmt.Sprint("a-rather-long-key-from-java-", i))
			want[keys[i]] = fmt.Append(nil, "java é ", i)
			require.NoError(t, b.Set(t.Context(), fmt.Sprint("go", i), fmt.Append(nil, "go é ", i)))
		}
		got, err := b.GetMulti(t.Context(), append(keys, "absent"))
		require.NoError(t, err)
		require.Equal(t, want, got)
		testbed.Java(t, servers, "get", prefix+"_go", "1000")
	}
}

func TestManyCallersUseFiveConnections(t *testing.T) {
	m := testbed.NewMemcached(t)
	before := m.Stat("total_connections")
	b := poolOn(t, m.Addr).Bucket("")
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
}

func TestPoolsHoldFiveEachUnlessShared(t *testing.T) {
	m := testbed.NewMemcached(t)
	var pools []*Pool
	for range 31 {
		pools = append(pools, poolOn(t, m.Addr))
	}
	awaitConnections(t, m, 155)
	for i, p := range pools {
		p.Close()
		var err error
		pools[i], err = Shared(Config{Servers: []string{m.Addr}})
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
}

func TestDeadServerHoldsUpNoOtherAndIsRedialled(t *testing.T) {
	ctx, dead, live := t.Context(), testbed.NewMemcached(t), testbed.NewMemcached(t)
	p := poolOn(t, dead.Addr, live.Addr)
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
}

func TestFrozenServerEndsCallsAtTheirDeadline(t *testing.T) {
	m := testbed.NewMemcached(t)
	b := newPool(t, Config{Servers: []string{m.Addr}, Connections: 1, Timeout: time.Hour}).Bucket("")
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
}

func TestTLSAndAuthentication(t *testing.T) {
	cert, args := testbed.Certificate(t)
	secure := testbed.NewMemcached(t, append(args, "-Y", testbed.WriteFile(t, t.TempDir(), "users", "app:s3cret\n"))...)
	plain := testbed.NewMemcached(t)
	named := strings.Replace(secure.Addr, "127.0.0.1", "localhost", 1)
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	text, err := os.ReadFile(cert)
	require.NoError(t, err)
	trusting.RootCAs.AppendCertsFromPEM(text)

	set := func(server string, tlsConfig *tls.Config, username, password string) error {
		cfg := Config{Servers: []string{server}, TLS: tlsConfig, Username: username, Password: password}
		return newPool(t, cfg).Bucket("").Set(t.Context(), "k", nil)
	}
	require.NoError(t, set(named, trusting, "app", "s3cret"))
	err = set(named, trusting, "app", "guess")
	require.EqualError(t, err, "memcached "+named+": authentication failed: wrong username or password")
	require.ErrorContains(t, set(named, trusting, "", ""), "requires a username and password")
	require.ErrorContains(t, set(named, &tls.Config{}, "app", "s3cret"), "unknown authority")
	require.ErrorContains(t, set(secure.Addr, trusting, "app", "s3cret"), "cannot validate certificate for 127.0.0.1")
	require.ErrorContains(t, set(named, nil, "app", "s3cret"), "require TLS")

	require.NoError(t, set(plain.Addr, nil, "app", "s3cret"))
	require.Equal(t, 1, plain.Stat("curr_items"), "the password is not stored on a server that never asked for it")
}

func TestEachKey(t *testing.T) {
	m := testbed.NewMemcached(t)
	m.Set("a%b+é", "1")
	var keys []string
	visit := func(key string, itemBytes int) {
		keys = append(keys, key)
		require.Positive(t, itemBytes)
	}
	testbed.Eventually(t, func() error { return poolOn(t, m.Addr).Servers()[0].EachKey(t.Context(), visit) })
	require.Equal(t, []string{"a%b+é"}, keys)
	require.ErrorIs(t, poolOn(t, testbed.NewMemcached(t, "-X").Addr).Servers()[0].EachKey(t.Context(), visit), ErrRefused)
}

func TestBadConfigNamesTheOption(t *testing.T) {
	for want, cfg := range map[string]Config{
		"servers: none":       {},
		`servers: "a:b"`:      {Servers: []string{"a:b"}},
		`servers: "tcp://a"`:  {Servers: []string{"tcp://a"}},
		"listed twice":        {Servers: []string{"a", "a:11211"}},
		"connections":         {Servers: []string{"a"}, Connections: -1},
		"both or neither":     {Servers: []string{"a"}, Username: "u"},
		"no space or line br": {Servers: []string{"a"}, Username: "u", Password: "p\r\n"},
	} {
		require.ErrorContains(t, cfg.Validate(), want)
	}
}

// BenchmarkGet alternates pooled and bare calls, so that noise hits both alike.
func BenchmarkGet(b *testing.B) {
	m := testbed.NewMemcached(b)
	m.Set("DEFAULT_k", "12345")
	bucket, bare := poolOn(b, m.Addr).Bucket(""), memcache.New(m.Addr)
	var pooled, plain time.Duration
	for b.Loop() {
		start := time.Now()
		for range 100 {
			if _, err := bucket.Get(context.Background(), "k"); err != nil {
				b.Fatal(err)
			}
		}
		middle := time.Now()
		for range 100 {
			if _, err := bare.Get("DEFAULT_k"); err != nil {
				b.Fatal(err)
			}
		}
		pooled, plain = pooled+middle.Sub(start), plain+time.Since(middle)
	}
	b.ReportMetric(float64(pooled.Microseconds())/float64(100*b.N), "µs/get")
	b.ReportMetric(float64(pooled)/float64(plain), "x-gomemcache")
}
