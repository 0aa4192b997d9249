package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/influxdata/telegraf/config"

	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/output/replay"
	"github.com/trailcount/trailcount/internal/process/warn"
)

const replayUsage = `Usage: trailcount replay [flags] FILE…

Prints the points that old access logs would have given, as line protocol. It needs
no server. Files may be gzipped and in any order, and - is stdin:

  trailcount replay --every 5m /var/log/nginx/access.log*

With --period it prints one host's period totals instead:

  trailcount replay --period 1h --hostname web-2 --tags vhost /var/log/nginx/access.log*
`

func runReplay(args []string) error {
	o := newOptions(replayUsage)
	every := config.Duration(time.Minute)
	o.Func("every", "print the totals at each multiple of a `DURATION` (default 1m)", setDuration(&every))
	o.takesFiles = true
	if err := o.parse(args); err != nil {
		return err
	}
	if len(o.files) == 0 {
		return errors.New("replay needs a FILE, or - for stdin: see trailcount replay --help")
	}
	cfg, err := o.logBlock()
	if err != nil {
		return err
	}
	wanted := replay.Config{Prefix: string(cfg.Prefix), Host: cfg.Hostname, Every: time.Duration(every), Period: cfg.Period, MaxSeries: cfg.MaxSeries}
	// Periods are a host's own, and windows the fleet's, so one set of logs seldom gives both.
	if cfg.Period == 0 || o.given("every", "windows") != "" {
		wanted.Windows = cfg.Windows.Lengths
	}
	logs, err := logfile.List(o.files, os.Stderr)
	if err != nil {
		return err
	}
	r, err := replay.New(wanted, cfg.Logs[0].Kind, warn.New(func(message string) {
		logs.EraseProgress()
		say("W!", message)
	}))
	if err != nil {
		return err
	}
	lines := r.Lines
	for i := 0; i < len(logs.Files) && err == nil; i++ {
		err = logs.Count(logs.Files[i], lines.File(logs.Files[i].Name), logfile.Span{})
	}
	logs.EraseProgress()
	if err := cmp.Or(err, logfile.Unread(lines.Accepted, lines.Rejected)); err != nil {
		return err
	}
	if err := r.Print(os.Stdout); err != nil {
		return err
	}
	if r.First > r.Last {
		say("I!", fmt.Sprintf("all %d requests are excluded", lines.Excluded))
		return nil
	}
	if r.Gaps > 0 {
		say("W!", fmt.Sprintf("left out %d stretches of over 48 h without a line: is a timestamp wrong?", r.Gaps))
	}
	stamp := func(second int64) string { return time.Unix(second, 0).UTC().Format(time.RFC3339) }
	say("I!", fmt.Sprintf("%d requests and %d bytes from %s to %s; %d lines rejected; %d points", lines.Accepted-lines.Excluded, r.Bytes, stamp(r.First), stamp(r.Last), lines.Rejected, r.Points))
	return nil
}
