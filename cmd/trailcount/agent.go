package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/trailcount/trailcount/internal/output/execd"
	"github.com/trailcount/trailcount/internal/process/version"
)

// runAgent counts and answers Telegraf's gathers, until stdin is closed.
func runAgent(args []string) error {
	signals := execd.CatchSignals() // first, since Telegraf may send one at once
	o := newOptions(usage)
	o.addAgentFlags()
	poll := o.Duration("poll-interval", 10*time.Second,
		"gather every `DURATION` until Telegraf first asks on stdin; 0 for never")
	o.DurationVar(poll, "poll_interval", *poll, "")
	showVersion := o.Bool("version", false, "print the version")
	if err := o.parse(args); err != nil {
		return err
	}
	if *showVersion {
		_, err := fmt.Println("trailcount", version.Number)
		return err
	}
	inputs, blocks, err := o.load()
	if err != nil {
		return err
	}
	for _, b := range blocks {
		if len(b.Memcached.Servers) == 0 && !b.CountsAnything() {
			say("W!", "there is nothing to count: give --log, --statsd, --servers or --config (see trailcount --help)")
		}
	}

	paceCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // if Telegraf dies, the last counts are still saved
	prompts := execd.Prompts{Lines: os.Stdin, Signals: signals, PollInterval: *poll}
	err = execd.Run(ctx, inputs, prompts, os.Stdout)
	// Telegraf drops the lines that it has not read when the process ends.
	_ = os.Stdout.Close()
	time.Sleep(200 * time.Millisecond)
	return err
}
