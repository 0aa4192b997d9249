package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/source/feed"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

const feedUsage = `Usage: trailcount feed [flags]

Makes fleet totals and percentiles of Telegraf's own metrics, which it reads as line
protocol on stdin. Any agent with the same servers and prefix reports them, as origin=app
and counter=MEASUREMENT_FIELD. In telegraf.conf, on every host:

  [[outputs.execd]]
    namepass = ["net"]
    flush_interval = "1s"
    command = ["trailcount", "feed", "--servers", "cache-1:11211", "--prefix", "web", "--increase", "net.bytes_sent"]
`

func runFeed(args []string) error {
	flags, block, err := parseFeed(args)
	if err != nil {
		return err
	}
	cfg := block.Settings()
	thresholds, err := summary.ParseThresholds(block.Thresholds)
	if err != nil {
		return err
	}
	log := newLog()
	source, err := feed.New(flags, cfg.Windows, thresholds, os.Stdin, log)
	if err != nil {
		return err
	}
	pool, err := cfg.Connect()
	if err != nil {
		return err
	}
	if pool == nil {
		return errors.New("servers: none given, and feed can reach an agent only through memcached")
	}
	defer pool.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // if Telegraf dies, the last counts are still published
	return source.Run(ctx, cfg.Host(fleetcache.NewCache(cfg.Prefix, pool, log)))
}

// parseFeed returns what to count, and the block that says where to publish it.
func parseFeed(args []string) (flags feed.Flags, block *trailcount.Trailcount, err error) {
	o := newOptions(feedUsage)
	o.addAgentFlags()
	o.repeated(&flags.Sum, "sum",
		"add up each value of a `MEASUREMENT.FIELD`; repeats")
	o.repeated(&flags.Increase, "increase",
		"add up how much each series of a `MEASUREMENT.FIELD` has grown; repeats")
	o.repeated(&flags.Time, "time",
		"take each value of a `MEASUREMENT.FIELD:UNIT` as a duration in ns, us, ms, s, m or h; repeats")
	o.Lookup("servers").Usage = serversUsage
	o.Lookup("tags").Usage = "keep a `LIST` of the metrics' tags"
	o.Lookup("thresholds").Usage = "count the durations up to each of a `LIST` (default 100ms,300ms,1s)"
	o.Lookup("config").Usage = "take the servers and the rest from an agent's `FILE`; --prefix picks among its blocks"
	o.listOnly("sum", "increase", "time", "tags", "servers", "prefix", "protocol", "hostname", "label",
		"windows", "thresholds", "max-series", "retire-on-stop", "config")
	if err := o.parse(args); err != nil {
		return flags, nil, err
	}
	if name := o.given("log", "statsd", "key", "template"); name != "" {
		return flags, nil, fmt.Errorf("--%s is for the agent, which inputs.execd runs: feed reads only its stdin", name)
	}

	// These two say more than a file does, so they may stand beside --config.
	flags.Tags = o.log.Tags
	o.log.Tags = nil
	o.blockFlags = slices.DeleteFunc(o.blockFlags, func(name string) bool { return name == "tags" || name == "prefix" })
	block, err = o.onlyFleet()
	return flags, block, err
}

// onlyFleet returns the first block of the prefix that was given, or of the one prefix that there is.
func (o *options) onlyFleet() (*trailcount.Trailcount, error) {
	inputs, _, err := o.load()
	if err != nil {
		return nil, err
	}
	var first *trailcount.Trailcount
	for _, input := range inputs {
		block := input.Input.(*trailcount.Trailcount)
		switch {
		case o.given("prefix") != "" && block.Prefix != o.block.Prefix:
			continue
		case first == nil:
			first = block
		case block.Prefix != first.Prefix:
			return nil, fmt.Errorf("%s has the prefixes %s and %s: choose one with --prefix",
				o.configFile, first.Prefix, block.Prefix)
		}
	}
	if first == nil {
		return nil, fmt.Errorf("%s has no block with the prefix %q", o.configFile, o.block.Prefix)
	}
	return first, nil
}
