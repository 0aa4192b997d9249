package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/influxdata/telegraf/config"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

const showUsage = `Usage: trailcount show [flags]

Prints the fleet's requests, errors, bytes and latency, by host and by route, with the
top clients and the missing hosts. It reads memcached, and never writes to it. It needs
only the servers and the prefix, but an agent's whole command line may be pasted:

  trailcount show --servers cache-1:11211 --prefix web --watch
`

const (
	watchInterval = 2 * time.Second
	// terminalRows limits each table on a terminal, so that the worst rows do not scroll away.
	terminalRows = 20
	// warningLife is how long a warning stays on a watched screen. One that still holds is repeated by then.
	warningLife = time.Minute
)

// viewing is a run of show.
type viewing struct {
	show.Options
	watch, asJSON bool
	viewers       []*show.Viewer
}

func runShow(args []string) error {
	var v viewing
	o, err := v.parse(args)
	if err != nil {
		return err
	}
	_, blocks, err := o.load()
	if err != nil {
		return err
	}
	paceCollector()
	log, inPlace := newLog(), v.watch && !v.asJSON && screen.IsTerminal(os.Stdout)
	var last lastWarning
	if inPlace {
		log = warn.New(last.set)
	}
	for _, block := range blocks {
		viewer, err := show.NewViewer(block, v.Options, log)
		if err != nil {
			return err
		}
		defer viewer.Close()
		v.viewers = append(v.viewers, viewer)
	}
	if inPlace {
		return v.redraw(&last)
	}
	for ; ; time.Sleep(watchInterval) {
		fleets, lookErr := v.look(context.Background())
		if err := v.print(fleets); err != nil || !v.watch {
			return errors.Join(err, lookErr)
		}
		if lookErr != nil {
			say("W!", lookErr.Error())
		}
	}
}

func (v *viewing) parse(args []string) (*options, error) {
	o := newOptions(showUsage)
	o.addAgentFlags()
	o.Lookup("servers").Usage = serversUsage
	o.Lookup("key").Usage = "also show the key PREFIX_`NAME`; * matches any text; repeats"
	o.Func("window", "show the last `DURATION` (default the shortest of --windows)", v.setWindow)
	o.StringVar(&v.By, "by", "", "split the requests by a `TAG` that the agents count by (default route, if they do)")
	o.Func("sort", "the rows' `ORDER`: "+show.Orders+" (default worst)", func(name string) (err error) {
		v.Order, err = show.ParseOrder(name)
		return err
	})
	o.BoolVar(&v.watch, "watch", false, "refresh every 2 s, until Ctrl-C")
	o.BoolVar(&v.asJSON, "json", false, "print a line of JSON for each block")
	o.Duration("poll-interval", 0, "")
	o.Duration("poll_interval", 0, "")
	o.listOnly("servers", "prefix", "protocol", "config", "windows", "delay", "key", "expected-hosts", "window", "by", "sort", "watch", "json")
	o.takesFiles = true
	if err := o.parse(args); err != nil {
		return nil, err
	}
	if len(o.files) > 0 {
		return nil, fmt.Errorf("show reads a running fleet from memcached, and takes no file: for a log, run trailcount report %s", strings.Join(o.files, " "))
	}
	// How logs are counted is up to the agents. But --tags TAG with no log can only mean --by.
	if len(o.log.Files) == 0 && len(o.log.Tags) == 1 && v.By == "" {
		v.By, _, _ = strings.Cut(o.log.Tags[0], "=")
	}
	o.log = trailcount.AccessLog{}
	return o, nil
}

func (v *viewing) setWindow(text string) error {
	var length config.Duration
	if err := setDuration(&length)(text); err != nil {
		return err
	}
	set, err := window.NewSet([]time.Duration{time.Duration(length)}, 0)
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "windows: "))
	}
	v.Window = set.Longest()
	return nil
}

// look returns the fleets that could be read, and what went wrong.
func (v *viewing) look(ctx context.Context) (fleets []show.Fleet, failures error) {
	for _, viewer := range v.viewers {
		fleet, err := viewer.Look(ctx)
		if failures = errors.Join(failures, err); err == nil {
			fleets = append(fleets, fleet)
		}
	}
	return fleets, errors.Join(failures, show.NoSuchTag(fleets, v.By))
}

func (v *viewing) print(fleets []show.Fleet) (err error) {
	if v.asJSON {
		for _, fleet := range fleets {
			err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(fleet))
		}
		return err
	}
	page, rows := show.Page{Fleets: fleets}, 0
	if screen.IsTerminal(os.Stdout) {
		rows = terminalRows
	}
	lines := page.Lines(screen.Of(os.Stdout), rows)
	if v.watch {
		lines = append(lines, "")
	}
	if len(fleets) > 0 {
		_, err = fmt.Println(strings.Join(lines, "\n"))
	}
	return err
}

// redraw looks in a goroutine of its own, so that Ctrl-C need not wait for a slow server.
func (v *viewing) redraw(last *lastWarning) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	pages := make(chan show.Page)
	go func() {
		for ; ; time.Sleep(watchInterval) {
			fleets, err := v.look(ctx)
			page := show.Page{Fleets: fleets, Problems: last.recent()}
			if err != nil {
				page.Problems = append(page.Problems, err.Error())
			}
			select {
			case pages <- page:
			case <-ctx.Done():
				return
			}
		}
	}()
	return show.Watch(ctx, os.Stdout, pages)
}

// lastWarning stands in for stderr, which would write over a watched screen.
type lastWarning struct {
	mu      sync.Mutex
	message string
	at      time.Time
}

func (w *lastWarning) set(message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.message, w.at = message, time.Now()
}

func (w *lastWarning) recent() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.at) > warningLife {
		return nil
	}
	return []string{"At " + w.at.Format(time.TimeOnly) + ": " + w.message}
}
