package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/output/report"
	"github.com/trailcount/trailcount/internal/output/screen"
)

const reportUsage = `Usage: trailcount report [flags] FILE…

Sums up old access logs on one screen. It needs no server. Files may be gzipped
and in any order, and - is stdin:

  trailcount report /var/log/nginx/access.log*

With --by or --per it gives a table, such as a month's bill:

  trailcount report --by vhost --per day --since 2025-03 --until 2025-04 --timezone Europe/Berlin --csv access.log*
`

const maxItems = 200

// reportOptions is the command line of report.
type reportOptions struct {
	*options
	since, until, zone, per, rank string
	items                         int
	csv, json                     bool
}

func runReport(args []string) error {
	o := &reportOptions{options: newOptions(reportUsage)}
	o.takesFiles = true
	o.listOnly("log-format", "route", "exclude", "top", "latency", "latency-exclude", "thresholds", "max-series")
	o.Lookup("top").Usage += " (default route,path,client)"
	o.Func("by", "give a table by a `LIST` of vhost, route, code, method, file and NAME=FIELD", appendList(&o.log.Tags))
	o.StringVar(&o.per, "per", "", "give a table for each `UNIT`: hour, day or month")
	o.StringVar(&o.since, "since", "", "count from a `TIME`, such as 2025-03-30 or \"2025-03-30 14:05\"")
	o.StringVar(&o.until, "until", "", "count up to a `TIME`, but not including it")
	o.StringVar(&o.zone, "timezone", "UTC", "the `ZONE` of all times and days, such as Europe/Berlin or local")
	o.StringVar(&o.rank, "rank", summary.TopCounters[0], "rank the screen's top items by a `COUNTER`: requests, bytes or errors")
	o.IntVar(&o.items, "items", 0, "list `N` top items of each kind (default 5, or 10 with --json)")
	o.BoolVar(&o.csv, "csv", false, "print the table, or the totals, as CSV")
	o.BoolVar(&o.json, "json", false, "print everything as JSON")
	if err := o.parse(args); err != nil {
		return err
	}
	rank := slices.Index(summary.TopCounters[:], strings.ToLower(o.rank))
	switch {
	case len(o.files) == 0:
		return errors.New("report needs a FILE, or - for stdin: see trailcount report --help")
	case o.csv && o.json:
		return errors.New("--csv cannot be combined with --json")
	case rank < 0:
		return fmt.Errorf("rank: %.80q is not requests, bytes or errors", o.rank)
	case o.given("items") != "" && (o.items < 1 || o.items > maxItems):
		return fmt.Errorf("items: %d is not between 1 and %d", o.items, maxItems)
	}
	cfg, err := o.config()
	if err != nil {
		return err
	}
	logs, err := logfile.List(o.files, os.Stderr)
	if err != nil {
		return err
	}
	r, err := report.Build(logs, cfg)
	logs.EraseProgress()
	switch {
	case err != nil:
		return err
	case !o.csv && !o.json:
		return r.WriteText(os.Stdout, screen.Of(os.Stdout), rank)
	}
	for _, warning := range r.Warnings {
		say("W!", warning)
	}
	if o.csv {
		return r.WriteCSV(os.Stdout)
	}
	return r.WriteJSON(os.Stdout)
}

func (o *reportOptions) config() (cfg report.Config, err error) {
	if cfg.Calendar, err = report.NewCalendar(o.zone, o.per); err != nil {
		return cfg, err
	}
	limit := func(name, text string) (int64, error) {
		if o.given(name) == "" {
			return 0, nil
		}
		second, err := cfg.Calendar.Parse(text)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", name, err)
		}
		return max(second, 1), nil // 0 is no limit
	}
	since, sinceErr := limit("since", o.since)
	until, untilErr := limit("until", o.until)
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return cfg, err
	}
	if cfg.Span = (logfile.Span{Since: since, Until: until}); until != 0 && until <= since {
		return cfg, fmt.Errorf("until: %q is not later than --since, and is itself left out", o.until)
	}

	// A histogram for each series and period would be most of the memory.
	if o.log.LatencyTags = []string{}; o.per == "" {
		o.log.LatencyTags = o.log.Tags
	}
	block, err := o.logBlock()
	if err != nil {
		if reason, ofTags := strings.CutPrefix(err.Error(), "tags: "); ofTags && o.given("by") != "" {
			err = fmt.Errorf("by: %s (--top ranks clients and paths)", reason)
		}
		return cfg, err
	}
	cfg.Kind, cfg.MaxSeries, cfg.Items = block.Logs[0].Kind, block.MaxSeries, cmp.Or(o.items, 5)
	if o.json {
		cfg.Items = cmp.Or(o.items, 10)
	}
	if table := o.per != "" || len(o.log.Tags) > 0; o.log.Top == nil && !o.csv && (o.json || !table) {
		// A pasted format that has no path is refused with the second.
		for _, o.log.Top = range [][]string{{"client"}, {"client", "path", "route"}} {
			if block, err := o.logBlock(); err == nil {
				cfg.Kind = block.Logs[0].Kind
			}
		}
	}
	return cfg, nil
}
