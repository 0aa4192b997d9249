//go:build unix

package mempool

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// BenchmarkGet alternates both protocols and bare calls, so that noise hits all alike.
func BenchmarkGet(b *testing.B) {
	m := testbed.NewMemcached(b)
	m.Set("DEFAULT_k", "12345")
	textBucket, binaryBucket, bare := poolOn(b, Text, m.Addr).Bucket(""), poolOn(b, Binary, m.Addr).Bucket(""), memcache.New(m.Addr)
	hundred := func(get func() error) time.Duration {
		start := time.Now()
		for range 100 {
			if err := get(); err != nil {
				b.Fatal(err)
			}
		}
		return time.Since(start)
	}
	var text, binary, plain time.Duration
	for b.Loop() {
		text += hundred(func() error { _, err := textBucket.Get(context.Background(), "k"); return err })
		binary += hundred(func() error { _, err := binaryBucket.Get(context.Background(), "k"); return err })
		plain += hundred(func() error { _, err := bare.Get("DEFAULT_k"); return err })
	}
	b.ReportMetric(float64(text.Microseconds())/float64(100*b.N), "µs/get")
	b.ReportMetric(float64(text)/float64(plain), "x-gomemcache")
	b.ReportMetric(float64(binary)/float64(text), "binary/text")
}

// BenchmarkGetMulti is a reporter's cold start: 10,000 heads (6 MB) and 12,000
// pages (40 MB), in batches from four goroutines. It gives this process's CPU
// time, also as a ratio to that of bare gomemcache.
func BenchmarkGetMulti(b *testing.B) {
	m := testbed.NewMemcached(b, "-m", "256")
	var keys []string
	for i := range 22_000 {
		size := 3333
		if i < 10_000 {
			size = 600
		}
		keys = append(keys, fmt.Sprintf("web_tc~%016x~%d", i, size))
		m.Set(keys[i], string(make([]byte, size)))
	}
	cpu := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	fetch := func(get func(batch []string) (found int, err error)) time.Duration {
		start := cpu()
		var wg sync.WaitGroup
		for share := range slices.Chunk(keys, len(keys)/4) {
			wg.Go(func() {
				for batch := range slices.Chunk(share, 500) {
					found, err := get(batch)
					assert.NoError(b, err)
					assert.Equal(b, len(batch), found)
				}
			})
		}
		wg.Wait()
		return cpu() - start
	}
	bare := memcache.New(m.Addr)
	bare.MaxIdleConns, bare.Timeout = DefaultConnections, testbed.Patience
	for _, protocol := range protocols {
		b.Run(string(protocol), func(b *testing.B) {
			s := poolOn(b, protocol, m.Addr).Servers()[0]
			var pooled, plain time.Duration
			for b.Loop() {
				pooled += fetch(func(batch []string) (int, error) {
					items, err := s.GetMulti(b.Context(), batch)
					return len(items), err
				})
				plain += fetch(func(batch []string) (int, error) {
					items, err := bare.GetMulti(batch)
					return len(items), err
				})
			}
			b.ReportMetric(pooled.Seconds()*1000/float64(b.N), "cpu-ms/gather")
			b.ReportMetric(float64(pooled)/float64(plain), "x-gomemcache")
		})
	}
}
