package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/influxdata/telegraf/config"

	"github.com/trailcount/trailcount/internal/output/replay"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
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
	p := &progress{visible: isTerminal(os.Stderr)}
	r, err := replay.New(wanted, cfg.Logs[0].Kind, warn.New(func(message string) {
		p.erase()
		say("W!", message)
	}))
	if err != nil {
		return err
	}
	lines := r.Lines
	for _, name := range o.files {
		err := p.read(name, lines.File(name))
		if p.erase(); err != nil {
			return err
		}
	}
	switch {
	case lines.Accepted+lines.Rejected == 0:
		return errors.New("no line could be read: the input has none")
	case lines.Accepted == 0:
		return fmt.Errorf("no line could be read (%d rejected): does --log-format fit the log?", lines.Rejected)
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

// progress shows how much of a file has been read, on one line of a terminal.
type progress struct {
	visible, drawn bool
	due            time.Time

	in         io.Reader
	name       string
	done, size int64
}

func (p *progress) read(name string, lines *logcount.File) (err error) {
	if follow.Compressed(name) && !strings.HasSuffix(name, ".gz") {
		return fmt.Errorf("%s: only gzip is unpacked: pipe the file through its own tool into -", name)
	}
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return err
		}
		defer file.Close()
	}
	p.in, p.name, p.done, p.size = file, name, 0, 0
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		p.size = info.Size()
	}
	if err := replay.Read(p, lines); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (p *progress) Read(buffer []byte) (int, error) {
	n, err := p.in.Read(buffer)
	if p.done += int64(n); p.visible && time.Now().After(p.due) {
		amount := humanize.Bytes(uint64(p.done))
		if p.size > 0 {
			amount = fmt.Sprintf("%d%%", 100*p.done/p.size)
		}
		fmt.Fprintf(os.Stderr, "\r\x1b[K%s %.60s", amount, warn.Printable(p.name))
		p.drawn, p.due = true, time.Now().Add(100*time.Millisecond)
	}
	return n, err
}

func (p *progress) erase() {
	if p.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		p.drawn = false
	}
}
