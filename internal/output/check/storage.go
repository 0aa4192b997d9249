package check

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// largestItemBytes is the largest page, with its key and memcached's header.
	largestItemBytes = 901_000
	// slabBytes is the unit in which memcached gives out its memory.
	slabBytes = 1 << 20
	// trialKeys is enough to reach each of a few shards behind a proxy.
	trialKeys = 24
	// trialTime limits one key's trial, and how long the key can be left behind.
	trialTime = 10 * time.Second

	noCAS = "compare-and-swap is turned off, so hosts cannot stay in the fleet's list: start it without -C"
)

// storage finds out from a server's statistics whether it can keep our records.
func (r *Report) storage(ctx context.Context, s *mempool.Server, cfg *agent.Config, stats statistics) {
	lead := about(s)
	failuresBefore := r.Failures
	settings, err := s.StatsOf(ctx, "settings")
	if err != nil && !errors.Is(err, mempool.ErrRefused) {
		r.fail(err.Error())
		return
	}
	if settings["cas_enabled"] == "" || settings["item_size_max"] == "" {
		r.storageByTrial(ctx, s, cfg)
		return
	}
	if settings["cas_enabled"] == "no" {
		r.fail(lead + noCAS)
	}
	if limit := statistics(settings).number("item_size_max"); limit < largestItemBytes {
		r.fail(fmt.Sprintf("%sits items are limited to %s, and a page of counts can take 900 kB: start it with -I 1m",
			lead, humanize.IBytes(uint64(limit))))
	}
	if settings["evictions"] == "off" {
		r.roomWithoutEvictions(ctx, s, stats)
	}
	if r.Failures == failuresBefore {
		r.ok(lead + "its settings allow compare-and-swap and the largest page")
	}
}

// roomWithoutEvictions judges by slabs, not by bytes: each slab holds items of one
// size, so with none left to give out, a page is refused however much is unused.
func (r *Report) roomWithoutEvictions(ctx context.Context, s *mempool.Server, stats statistics) {
	const fix = "give it more memory (-m), or start it without -M"
	lead := about(s) + "it may not evict, and "
	limit := stats.number("limit_maxbytes")
	used := stats.number("bytes")
	if slabs, err := s.StatsOf(ctx, "slabs"); err == nil {
		allocated := statistics(slabs).number("total_malloced")
		unassigned := stats.number("slab_global_page_pool") * slabBytes
		used = max(used, allocated-unassigned)
	}
	room := fmt.Sprintf("%s of its %s are given out", humanize.IBytes(uint64(used)), humanize.IBytes(uint64(limit)))
	refused := stats.number("store_no_memory")
	switch {
	case limit-used < slabBytes:
		r.fail(fmt.Sprintf("%sis full (%s), so it refuses counts: %s", lead, room, fix))
	case refused > 0:
		r.warn(fmt.Sprintf("%shas refused %d writes since it started: %s", lead, refused, fix))
	case limit-used < limit/5:
		r.warn(fmt.Sprintf("%s%s: %s", lead, room, fix))
	default:
		r.ok(lead + room)
	}
}

// storageByTrial is for a server that does not tell its settings. Each key is
// deleted before the next is written, so the trial takes the room of one page.
func (r *Report) storageByTrial(ctx context.Context, s *mempool.Server, cfg *agent.Config) {
	page := make([]byte, largestItemBytes-1000)
	for range trialKeys {
		key := mempool.Key(string(cfg.Prefix), record.NonceName+rand.Text()[:10])
		if err := tryKey(ctx, s, key, page); err != nil {
			r.fail(err.Error())
			return
		}
	}
	r.ok(fmt.Sprintf("memcached %s: compare-and-swap and the largest page work, on %d trial keys", s.Addr(), trialKeys))
}

// tryKey writes a key, swaps a page into it, and deletes it.
func tryKey(ctx context.Context, s *mempool.Server, key string, page []byte) error {
	ctx, cancel := context.WithTimeout(ctx, trialTime)
	defer cancel()
	if err := s.Set(ctx, key, []byte("trial"), trialTime); err != nil {
		return err
	}
	defer s.Delete(ctx, key) //nolint:errcheck // it expires as well
	items, err := s.GetMulti(ctx, []string{key})
	if err != nil {
		return err
	}
	if item, ok := items[key]; ok && item.CAS == 0 {
		return fmt.Errorf("memcached %s: %s", s.Addr(), noCAS)
	}
	err = s.CompareAndSwap(ctx, key, mempool.Item{Value: page, CAS: items[key].CAS}, trialTime)
	if len(items) == 0 || errors.Is(err, mempool.ErrConflict) {
		return fmt.Errorf("memcached %s: a key was lost or changed right after it was written: "+
			"a proxy must send each key to one shard, and the shard needs memory to spare (-m)", s.Addr())
	}
	return err
}
