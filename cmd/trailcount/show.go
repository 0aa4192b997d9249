package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/question"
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

Then narrow the question, go back in time, or make it a deploy's gate:

  trailcount show … --at 20m --by zone
  trailcount show … --where host=web-2 --where route=/checkout --compare 30m
  trailcount show … --where track=canary --require 'error_ratio<0.01' --require 'p99<300ms'

A NAME is host, origin, counter, status (such as 5xx), a label, a tag, or something ranked.
With --require, it exits with 0 if all conditions hold, 1 if one does not, and 3 if it cannot tell.
`

const watchInterval = 2 * time.Second

// asking is the flags that say what to ask of a fleet.
type asking struct {
	question question.Question
	order    show.Order
	// ignored are notes on agents' flags that look like filters.
	ignored []string
}

// askingFlags are those that the help lists for a command that asks a fleet.
var askingFlags = append([]string{
	"servers", "prefix", "protocol", "config", "windows", "delay", "key", "expected-hosts", "sort",
}, question.Words...)

// addFlags adds an agent's flags too, so that its command line can be pasted.
func (a *asking) addFlags(o *options) {
	o.addAgentFlags()
	o.Lookup("servers").Usage = serversUsage
	o.Lookup("key").Usage = "also show the key PREFIX_`NAME`; * matches any text; repeats"
	o.Duration("poll-interval", 0, "")
	o.Duration("poll_interval", 0, "")

	for word, usage := range map[string]string{
		"window":   "show the last `DURATION` (default the shortest of --windows)",
		"where":    "keep what has `NAME=VALUE`, or NAME!=VALUE; repeats, and one NAME twice means either",
		"by":       "split by a `TAG` or another NAME, or several with commas (default route, if it is a tag)",
		"at":       "end the window at a `TIME`: 20m (ago), 14:05 or RFC 3339",
		"timezone": "the `ZONE` of a time of day in --at, such as Local or Europe/Berlin (default UTC)",
		"compare":  "also ask the same a `DURATION` before, and put the largest changes first",
		"require":  "check a `CONDITION` on requests, rate, error_ratio, bytes or p50 to p999; repeats",
	} {
		o.Func(word, usage, a.question.Setter(word))
	}
	o.Func("sort", "the rows' `ORDER`: "+show.Orders+" (default worst)", func(name string) (err error) {
		a.order, err = show.ParseOrder(name)
		return err
	})
}

// load returns the blocks to ask, once the flags are parsed.
func (a *asking) load(o *options) ([]*agent.Config, error) {
	// With --log, the flags are an agent's command line. Without, they were meant for this command.
	if len(o.log.Files) == 0 {
		if err := a.readAgentFlags(o); err != nil {
			return nil, err
		}
	}
	o.log = trailcount.AccessLog{} // how logs are counted is up to the agents
	_, blocks, err := o.load()
	return blocks, err
}

func (a *asking) readAgentFlags(o *options) error {
	const ignored = "%s is an agent's flag, and filters nothing here. To do that, use --where %s."
	for _, route := range o.log.Routes {
		a.ignored = append(a.ignored, fmt.Sprintf(ignored, "--route", "route="+route))
	}
	for _, route := range o.log.Exclude {
		a.ignored = append(a.ignored, fmt.Sprintf(ignored, "--exclude", "route!="+route))
	}
	if o.block.Hostname != "" {
		a.ignored = append(a.ignored, fmt.Sprintf(ignored, "--hostname", "host="+o.block.Hostname))
	}
	if o.given("label") != "" {
		a.ignored = append(a.ignored, fmt.Sprintf(ignored, "--label", "NAME=VALUE"))
	}
	if len(a.ignored) > 0 && len(a.question.Require) > 0 { // a gate would pass on the whole fleet's numbers
		return errors.New(a.ignored[0])
	}

	if len(o.log.Tags) == 1 && len(a.question.By) == 0 { // this can only mean --by
		tag, _, _ := strings.Cut(o.log.Tags[0], "=")
		return a.question.Set("by", tag)
	}
	return nil
}

// viewing is a run of show.
type viewing struct {
	asking
	watch   bool
	asJSON  bool
	viewers []*show.Viewer
}

func runShow(args []string) error {
	var v viewing
	blocks, err := v.parse(args)
	if err != nil {
		return err
	}
	paceCollectorWithRoom(questionRoom)
	defer v.close()
	if v.watch && !v.asJSON && screen.IsTerminal(os.Stdout) {
		return v.redraw(blocks)
	}

	out := newShowPrinter(v.asJSON)
	if err := v.connect(blocks, warn.New(out.warn), out.progress.set); err != nil {
		return err
	}
	if v.watch {
		return v.printForever(out)
	}
	fleets, err := v.print(out)
	if err != nil || len(v.question.Require) == 0 {
		return err
	}
	var results []question.Result
	for _, fleet := range fleets {
		results = append(results, fleet.Require...)
	}
	return unmet(results)
}

func (v *viewing) parse(args []string) ([]*agent.Config, error) {
	o := newOptions(showUsage)
	v.addFlags(o)
	o.BoolVar(&v.watch, "watch", false, "refresh every 2 s, until Ctrl-C")
	o.BoolVar(&v.asJSON, "json", false, "print a line of JSON for each block")
	o.listOnly(append([]string{"watch", "json"}, askingFlags...)...)
	o.takesFiles = true
	if err := o.parse(args); err != nil {
		return nil, err
	}
	switch {
	case len(o.files) > 0:
		return nil, fmt.Errorf("show reads a running fleet from memcached, and takes no file: "+
			"for a log, run trailcount report %s", strings.Join(o.files, " "))
	case v.watch && len(v.question.Require) > 0:
		return nil, errors.New("--require answers with its exit status, and --watch never exits: give only one of them")
	}
	return v.load(o)
}

func (v *viewing) connect(blocks []*agent.Config, log *warn.Log, progress func(done, total int)) error {
	for _, block := range blocks {
		viewer, err := show.NewViewer(block, show.Config{Keep: v.watch, Progress: progress}, log)
		if err != nil {
			return err
		}
		v.viewers = append(v.viewers, viewer)
	}
	return nil
}

func (v *viewing) close() {
	for _, viewer := range v.viewers {
		viewer.Close()
	}
}

// look asks each block, and passes on its early and its whole answer. It returns the
// fleets that could be read, and what went wrong.
func (v *viewing) look(ctx context.Context, early, whole func(show.Fleet)) ([]show.Fleet, error) {
	options := show.Options{
		Order:     v.order,
		Shares:    v.asJSON,
		OneWindow: len(v.question.Require) > 0 && !v.asJSON,
		Lenient:   len(v.viewers) > 1, // one block may have a tag that another lacks
	}
	if early != nil {
		options.Early = func(fleet show.Fleet) {
			fleet.Note(v.ignored...)
			early(fleet)
		}
	}

	var fleets []show.Fleet
	var failures error
	for _, viewer := range v.viewers {
		fleet, err := viewer.Ask(ctx, v.question, options)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		fleet.Note(v.ignored...)
		whole(fleet)
		fleets = append(fleets, fleet)
	}
	return fleets, errors.Join(failures, unknownToAll(fleets))
}

// unknownToAll returns an error if each fleet lacks a name in the question.
func unknownToAll(fleets []show.Fleet) error {
	var unknown error
	for _, fleet := range fleets {
		if fleet.UnknownName() == nil {
			return nil
		}
		unknown = fleet.UnknownName()
	}
	return unknown
}

func (v *viewing) print(out *showPrinter) ([]show.Fleet, error) {
	out.begin()
	defer out.end()
	early := out.early
	if v.asJSON {
		early = nil
	}
	fleets, err := v.look(context.Background(), early, out.whole)
	return fleets, errors.Join(out.err, err)
}

func (v *viewing) printForever(out *showPrinter) error {
	for {
		_, err := v.print(out)
		if out.err != nil {
			return err
		}
		if err != nil {
			say("W!", err.Error())
		}
		time.Sleep(watchInterval)
	}
}
