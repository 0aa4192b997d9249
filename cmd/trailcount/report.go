package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/output/page"
	"github.com/trailcount/trailcount/internal/output/report"
	"github.com/trailcount/trailcount/internal/output/screen"
)

const reportUsage = `Usage: trailcount report [flags] FILE…
       trailcount report [flags] --config FILE

Sums up old access logs on one screen. It needs no server. Files may be packed
and in any order, and - is stdin:

  trailcount report /var/log/nginx/access.log*

Ask about some of the requests, and set them beside those of the day before:

  trailcount report --where route=/checkout --where status=5xx --since 2h --compare 24h access.log*

With --by or --per it gives a table, such as a month's bill:

  trailcount report --by vhost --per day --since 2025-03 --until 2025-04 --timezone Europe/Berlin --csv access.log*

A NAME is agent, client, code, file, method, path, referer, route, status or vhost, or a
field as the log's format names it, such as '$upstream_cache_status'.
`

// How many top items of each kind are listed.
const (
	screenItems = 5
	jsonItems   = 10
	maxItems    = 200
)

// reportOptions is the command line of report.
type reportOptions struct {
	*options
	question question.Question
	// since and until are nil unless they are given.
	since, until *string

	zone, per, rank string
	items           int
	csv, json, html bool
}

func runReport(args []string) error {
	o := newReportOptions()
	if err := o.parse(args); err != nil {
		return err
	}
	if err := o.check(); err != nil {
		return err
	}
	cfg, err := o.config()
	if err != nil {
		return err
	}
	r, err := report.Build(cfg)
	cfg.Progress.Erase()
	if err != nil {
		return err
	}
	if err := o.write(r, args); err != nil {
		return err
	}
	if len(o.question.Require) > 0 {
		return unmet(r.Require)
	}
	return nil
}

func newReportOptions() *reportOptions {
	o := &reportOptions{options: newOptions(reportUsage)}
	o.takesFiles = true
	// These say what is asked or how it is shown, so they go with --config too.
	asking := []string{"tags", "top", "max-series", "prefix"}
	o.blockFlags = slices.DeleteFunc(o.flagNames(), func(name string) bool { return slices.Contains(asking, name) })
	o.listOnly("log-format", "route", "exclude", "trusted-proxies", "latency", "latency-exclude", "thresholds",
		"top", "max-series")
	o.Lookup("top").Usage = "rank a `LIST` of names, NAME=FIELD and pairs such as route+client " +
		"(default route,path,client)"
	o.Lookup("prefix").Usage = "with --config, read only the logs of the block with this `NAME`"
	o.Lookup("prefix").DefValue = ""
	o.StringVar(&o.configFile, "config", "",
		"read the logs in an agent's `FILE` and their rotations, with its formats, routes and exclusions")
	o.addQuestionFlags()
	o.addOutputFlags()
	return o
}

func (o *reportOptions) addQuestionFlags() {
	given := func(limit **string) func(string) error {
		return func(text string) error {
			*limit = &text
			return nil
		}
	}
	o.Func("where", "count only the requests that meet a `CONDITION`: NAME=VALUE or NAME!=VALUE; repeats",
		o.question.Setter("where"))
	o.list(&o.log.Tags, "by",
		"give a table by a `LIST` of names and NAME=FIELD")
	o.StringVar(&o.per, "per", "",
		"give a table for each `UNIT`: minute, hour, day or month")
	o.Func("since", "count from a `TIME`, such as 2h (ago), 14:05, 2025-03-30 or \"2025-03-30 14:05\"",
		given(&o.since))
	o.Func("until", "count up to a `TIME`, but not including it",
		given(&o.until))
	o.Func("compare", "set the span beside the one a `DURATION` before, such as 24h or 7d",
		o.question.Setter("compare"))
	o.Func("require", "exit with 1 unless a `CONDITION` such as 'p99<300ms' holds, or with 3 if in doubt; repeats",
		o.question.Setter("require"))
	for _, word := range []string{"at", "window"} { // show's, which the help leaves out
		o.Func(word, "", func(string) error { return errors.New("report takes its span from --since and --until") })
	}
	o.StringVar(&o.zone, "timezone", "UTC",
		"the `ZONE` of all times and days, such as Europe/Berlin or local")
}

func (o *reportOptions) addOutputFlags() {
	o.StringVar(&o.rank, "rank", summary.TopCounters[0],
		"rank the screen's top items by a `COUNTER`: requests, bytes or errors")
	o.IntVar(&o.items, "items", 0,
		"list `N` top items of each kind (default 5, or 10 with --json or --html)")
	o.BoolVar(&o.csv, "csv", false,
		"print the table, or the totals, as CSV")
	o.BoolVar(&o.json, "json", false,
		"print everything as JSON")
	o.BoolVar(&o.html, "html", false,
		"print a web page with charts, as one file that needs nothing else")
}

// rankedBy returns an index into [summary.TopCounters], or -1.
func (o *reportOptions) rankedBy() int {
	return slices.Index(summary.TopCounters[:], strings.ToLower(o.rank))
}

func (o *reportOptions) check() error {
	itemsAreInRange := o.items >= 1 && o.items <= maxItems
	switch {
	case len(o.files) == 0 && o.configFile == "":
		return errors.New("report needs a FILE, - for stdin, or --config: see trailcount report --help")
	case o.csv && o.json:
		return errors.New("--csv cannot be combined with --json")
	case o.html && (o.csv || o.json):
		return errors.New("--html cannot be combined with --csv or --json")
	case o.rankedBy() < 0:
		return fmt.Errorf("rank: %.80q is not requests, bytes or errors", o.rank)
	case o.given("items") != "" && !itemsAreInRange:
		return fmt.Errorf("items: %d is not between 1 and %d", o.items, maxItems)
	}
	return nil
}

func (o *reportOptions) config() (report.Config, error) {
	calendar, err := report.NewCalendar(o.zone, o.per)
	if err != nil {
		return report.Config{}, err
	}
	cfg := report.Config{
		Question:  o.question,
		Now:       time.Now(),
		Per:       calendar.Per,
		Top:       o.ranked(),
		MaxSeries: o.block.MaxSeries,
		Items:     o.itemCount(),

		WithTimeline: o.html,
	}
	cfg.Question.Zone = calendar.Zone
	cfg.Question.By = o.log.Tags
	cfg.Span, err = report.ParseSpan(o.since, o.until, calendar.Zone, cfg.Now)
	if err != nil {
		return report.Config{}, err
	}

	cfg.Logs, cfg.Unread, err = o.logs()
	if err != nil {
		return report.Config{}, err
	}
	var files []logfile.File
	for _, log := range cfg.Logs {
		files = append(files, log.File)
	}
	cfg.Progress = logfile.ReadingProgress(os.Stderr, files)
	return cfg, nil
}

// ranked returns what --top names. Without it that is nil for the default, or nothing if none would be shown.
func (o *reportOptions) ranked() []string {
	hasTable := o.per != "" || len(o.log.Tags) > 0
	showsNone := o.csv || (hasTable && !o.json && !o.html)
	if o.log.Top == nil && showsNone {
		return []string{}
	}
	return o.log.Top
}

func (o *reportOptions) itemCount() int {
	switch {
	case o.items > 0:
		return o.items
	case o.json || o.html:
		return jsonItems
	}
	return screenItems
}

func (o *reportOptions) write(r *report.Report, args []string) error {
	if !o.csv && !o.json && !o.html {
		return r.WriteText(os.Stdout, screen.Of(os.Stdout), o.rankedBy())
	}
	for _, warning := range r.AllWarnings() {
		say("W!", warning)
	}
	for _, result := range r.Require {
		say("I!", result.String())
	}
	switch {
	case o.csv:
		return r.WriteCSV(os.Stdout)
	case o.html:
		out := bufio.NewWriter(os.Stdout)
		return cmp.Or(page.OfReport(r, args).Write(out), out.Flush())
	}
	return r.WriteJSON(os.Stdout)
}
