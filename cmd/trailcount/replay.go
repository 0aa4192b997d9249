package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/influxdata/telegraf/config"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/output/replay"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/accesslog"
)

const replayUsage = `Usage: trailcount replay [flags] FILE…

Prints the points that old access logs would have given, as line protocol. It needs
no server. Files may be packed and in any order, and - is stdin:

  trailcount replay --every 5m /var/log/nginx/access.log*

With --period it prints one host's period totals instead:

  trailcount replay --period 1h --hostname web-2 --tags vhost /var/log/nginx/access.log*
`

// replayOptions is the command line of replay.
type replayOptions struct {
	*options
	every config.Duration
}

func runReplay(args []string) error {
	o := &replayOptions{options: newOptions(replayUsage), every: config.Duration(time.Minute)}
	o.takesFiles = true
	o.duration(&o.every, "every", "print the totals at each multiple of a `DURATION` (default 1m)")
	if err := o.parse(args); err != nil {
		return err
	}
	if len(o.files) == 0 {
		return errors.New("replay needs a FILE, or - for stdin: see trailcount replay --help")
	}
	r, err := o.read()
	if err != nil {
		return err
	}

	// Points that go to the terminal show the progress themselves.
	var progress *logfile.Progress
	if !screen.IsTerminal(os.Stdout) {
		progress = logfile.WorkProgress(os.Stderr, "printing points")
	}
	summary, err := r.Print(os.Stdout, progress)
	progress.Erase()
	if err != nil {
		return err
	}
	sayReplayed(summary)
	return nil
}

// read returns a replay that has counted the files.
func (o *replayOptions) read() (*replay.Replay, error) {
	block, err := o.logBlock()
	if err != nil {
		return nil, err
	}
	files, err := logfile.List(o.files)
	if err != nil {
		return nil, err
	}
	progress := logfile.ReadingProgress(os.Stderr, files)
	defer progress.Erase()
	log := warn.New(func(message string) {
		progress.Erase()
		say("W!", message)
	})
	r, err := replay.New(o.config(block), accesslog.Of(block.Sources).Logs[0].Kind, log)
	if err != nil {
		return nil, err
	}
	if err := r.Read(files, progress); err != nil {
		return nil, err
	}
	for _, advice := range r.Advice() {
		progress.Erase()
		say("W!", advice)
	}
	return r, nil
}

func (o *replayOptions) config(block *agent.Config) replay.Config {
	cfg := replay.Config{
		Prefix:    string(block.Prefix),
		Host:      block.Hostname,
		Every:     time.Duration(o.every),
		Period:    accesslog.Of(block.Sources).Period,
		MaxSeries: block.MaxSeries,
	}
	// Periods are a host's own, and windows the fleet's, so one set of logs seldom gives both.
	if cfg.Period == 0 || o.given("every", "windows") != "" {
		cfg.Windows = block.Windows.Lengths
	}
	return cfg
}

func sayReplayed(s replay.Summary) {
	if s.Requests == 0 {
		say("I!", fmt.Sprintf("all %d requests are excluded", s.Excluded))
		return
	}
	if s.Gaps > 0 {
		say("W!", fmt.Sprintf("left out %d stretches of over 48 h without a line: is a timestamp wrong?", s.Gaps))
	}
	say("I!", fmt.Sprintf("%d requests and %d bytes from %s to %s; %d lines rejected; %d points",
		s.Requests, s.Bytes, s.First.Format(time.RFC3339), s.Last.Format(time.RFC3339), s.Rejected, s.Points))
}
