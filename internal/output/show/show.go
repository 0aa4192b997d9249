// Package show describes a fleet to a person or a script. It only reads, and adds nothing up.
//
// A [Viewer] turns a question into queries, and their answers into a [Fleet], which is the JSON.
// A [Page] lays fleets out for a screen, and [Watch] keeps a terminal up to date with them.
package show

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/inquiry"
	"github.com/trailcount/trailcount/mempool"
)

// patience is the least time that each call to memcached is given, since a viewer starts with nothing.
const patience = 6 * time.Second

// ErrNoAnswer is in the error of a question to which no memcached server answered.
var ErrNoAnswer = fleetcache.ErrNoAnswer

// Config says how a viewer reads. The zero value suits one question.
type Config struct {
	// Keep holds on to what recent questions needed, so that asking again is cheap.
	Keep bool
	// MaxAge is for how long one reading of the fleet answers all questions.
	MaxAge time.Duration
	// Progress, if set, is told how far a reading has come. It may be called from any goroutine.
	Progress func(done, total int)
}

// Options say what an answer has, beside what its question asks for.
type Options struct {
	Order Order
	// Tables fills [Traffic.Tables].
	Tables bool
	// Timeline fills the timelines of the traffic, the counters and the timers. They cover
	// TimelineWindow or, if that is 0, the longest window.
	Timeline       bool
	TimelineWindow window.Length
	// Shares fills [Writer.Share], for which each host's longest window is read apart.
	Shares bool
	// OneWindow leaves out the counters' other windows and trends, which cost the most to read.
	OneWindow bool
	// Early, if set, is given the traffic before any longer window is read.
	Early func(Fleet)
	// Lenient makes a name that the fleet lacks a note and [Fleet.UnknownName], and not an error.
	Lenient bool
}

// Viewer answers questions about one block's fleet. It is safe for concurrent use, and answers one at a time.
type Viewer struct {
	block  *agent.Config
	config Config
	pool   *mempool.Pool

	// turn is a lock on what follows, which a question can give up waiting for.
	turn       chan struct{}
	answerer   *fleetcache.Answerer
	keys       *keyReader
	refreshed  time.Time
	refreshErr error
}

// NewViewer connects to a block's servers.
func NewViewer(block *agent.Config, config Config, log *warn.Log) (*Viewer, error) {
	pool, err := block.Connect()
	if err != nil {
		return nil, err
	}
	if pool == nil {
		return nil, errors.New("servers: none given, and an agent that runs alone shares nothing to show")
	}
	answerer := fleetcache.NewAnswerer(fleetcache.NewCache(block.Prefix, pool, log), fleetcache.AnswererConfig{
		Windows:   block.Windows,
		MaxSeries: block.MaxSeries,
		Timeout:   timeoutOf(block),
		Keep:      config.Keep,
		Progress:  config.Progress,
	})
	return &Viewer{
		block:    block,
		config:   config,
		pool:     pool,
		turn:     make(chan struct{}, 1),
		answerer: answerer,
		keys:     newKeyReader(block, pool, log),
	}, nil
}

func timeoutOf(block *agent.Config) time.Duration { return max(patience, block.Memcached.Timeout) }

// Close closes the connections.
func (v *Viewer) Close() { v.pool.Close() }

// Ask answers a question. The answer shares no memory with the viewer. The error is one for which
// [question.IsBad] holds, a [*question.NotKeptError], one that wraps [ErrNoAnswer], or that of ctx.
func (v *Viewer) Ask(ctx context.Context, q question.Question, options Options) (Fleet, error) {
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-ctx.Done():
		return Fleet{}, ctx.Err()
	}
	if err := v.refresh(ctx); err != nil {
		return Fleet{}, fmt.Errorf("prefix %s: %w", v.block.Prefix, err)
	}

	in, err := inquiry.New(ctx, inquiry.Fleet{
		Prefix:        string(v.block.Prefix),
		Answerer:      v.answerer,
		Windows:       v.block.Windows,
		ExpectedHosts: v.block.ExpectedHosts,
		KeyTags:       v.keys.tagNames(ctx, v.answerer.Now(), q),
	}, q)
	if err != nil {
		return Fleet{}, err
	}
	if in.Unknown != nil && !options.Lenient {
		return Fleet{}, in.Unknown
	}
	l := &look{inquiry: in, options: options, block: v.block, answerer: v.answerer, keys: v.keys}
	return l.answer(ctx)
}

// refresh reads the fleet's heads, unless that was tried within MaxAge.
func (v *Viewer) refresh(ctx context.Context) error {
	if time.Since(v.refreshed) < v.config.MaxAge {
		return v.refreshErr
	}
	// Others share the reading, so it is not cut short for one question. Each of its calls has a timeout.
	v.refreshErr = v.answerer.Refresh(context.WithoutCancel(ctx), time.Now())
	v.refreshed = time.Now()
	return v.refreshErr
}
