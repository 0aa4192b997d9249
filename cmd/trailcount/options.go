package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/influxdata/telegraf/config"

	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

const serversUsage = "the memcached servers, a `LIST` of host:port or socket paths"

// twoDashes spells the flags in the errors of package flag as the help does.
var twoDashes = strings.NewReplacer(" for flag -", " for --", " for -", " for --", "defined: -", "defined: --", "argument: -", "argument: --")

// options is a command line, which describes one block or names a file of them.
type options struct {
	*flag.FlagSet
	usage string
	// takesFiles allows arguments, which parse collects in files.
	takesFiles bool
	files      []string

	configFile string
	block      *trailcount.Trailcount
	blockFlags []string
	keys       []string
	log        trailcount.AccessLog
}

func newOptions(usage string) *options {
	o := &options{FlagSet: flag.NewFlagSet("trailcount", flag.ContinueOnError), usage: usage, block: trailcount.New()}
	o.SetOutput(io.Discard)
	o.StringVar(&o.block.Prefix, "prefix", o.block.Prefix, "the fleet's `NAME`")
	o.StringVar(&o.log.Format, "log-format", "", "the logs' `FORMAT`: auto (default), a format's name, or a server's own format string")
	o.Func("tags", "split the logs' totals by a `LIST` of vhost, route, code, method, file and NAME=FIELD", appendList(&o.log.Tags))
	o.Func("route", "give the tag route to the paths that match a `PATTERN`, such as /users/{id}; repeats", appendTo(&o.log.Routes))
	o.Func("exclude", "do not count the paths that match a `PATTERN`; repeats", appendTo(&o.log.Exclude))
	o.Func("top", "rank a `LIST` of client, path, agent, referer, route, vhost and NAME=FIELD", appendList(&o.log.Top))
	o.block.Latency = o.Bool("latency", true, "count latency where the logs have it; --latency=false turns it off")
	o.Func("latency-tags", "split latency by a `LIST` of tags (default route, if it is among --tags)", appendList(&o.log.LatencyTags))
	o.Func("thresholds", "count the requests that took no longer than each of a `LIST` (default 100ms,300ms,1s)", appendList(&o.block.Thresholds))
	o.Func("windows", "the `LIST` of trailing windows, up to 24h (default 1m,1h)", appendDurations(&o.block.Windows))
	o.Func("period", "emit this host's totals for each `DURATION`, such as 1h, to be added up for a bill", setDuration(&o.block.Period))
	o.StringVar(&o.block.Hostname, "hostname", "", "this host's `NAME` (default the machine's)")
	o.IntVar(&o.block.MaxSeries, "max-series", o.block.MaxSeries, "keep `N` tagged series of each counter, and count the rest as \"other\"")
	return o
}

func (o *options) addAgentFlags() {
	b := o.block
	o.Func("servers", serversUsage+"; leave it out to count alone", func(list string) error {
		servers := splitList(list)
		if len(servers) == 0 {
			servers = []string{list} // for Init to refuse
		}
		b.Servers = append(b.Servers, servers...)
		return nil
	})
	o.StringVar(&b.Protocol, "protocol", b.Protocol, "the `NAME` of the servers' protocol: text or binary")
	o.Func("key", "count the key PREFIX_`NAME`, which applications increment; * matches any text; repeats", appendTo(&o.keys))
	o.Func("template", "count the keys that match a `TEMPLATE`, such as orders_{country}, with its tags; repeats", func(template string) error {
		b.Buckets = append(b.Buckets, trailcount.Bucket{Templates: []string{template}})
		return nil
	})
	o.Func("log", "count the access logs that match a `PATTERN`; repeats", appendTo(&o.log.Files))
	o.Func("delay", "end the windows a `DURATION` before the present (default 2s)", setDuration(&b.Delay))
	o.StringVar(&b.Report, "report", b.Report, "`WHEN` to emit the fleet's points: auto, always or never")
	o.IntVar(&b.ExpectedHosts, "expected-hosts", 0, "report any fewer than `N` hosts as missing")
	o.BoolVar(&b.RetireOnStop, "retire-on-stop", false, "on a clean stop, tell the fleet that this host is gone and not missing")
	o.StringVar(&b.StateFile, "state-file", "", "the `FILE` that counts and log positions are kept in")
	o.VisitAll(func(f *flag.Flag) { o.blockFlags = append(o.blockFlags, f.Name) })
	o.StringVar(&o.configFile, "config", "", "take the options from a `FILE` instead; see sample-config")
}

// listOnly leaves the other flags out of the help. They still work, so that an
// agent's command line can be pasted.
func (o *options) listOnly(names ...string) {
	o.VisitAll(func(f *flag.Flag) {
		if !slices.Contains(names, f.Name) {
			f.Usage = ""
		}
	})
}

// given returns one of some flags that is on the command line, or "".
func (o *options) given(names ...string) (name string) {
	o.Visit(func(f *flag.Flag) {
		if slices.Contains(names, f.Name) {
			name = f.Name
		}
	})
	return name
}

// setDuration reads a duration as Telegraf's configuration does.
func setDuration(d *config.Duration) func(string) error {
	return func(text string) error { return d.UnmarshalText([]byte(strings.TrimSpace(text))) }
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

func appendDurations(list *[]config.Duration) func(string) error {
	return func(values string) error {
		for _, text := range splitList(values) {
			*list = append(*list, 0)
			if err := setDuration(&(*list)[len(*list)-1])(text); err != nil {
				return err
			}
		}
		return nil
	}
}

func appendList(list *[]string) func(string) error {
	return func(values string) error {
		*list = append(append([]string{}, *list...), splitList(values)...) // an empty list is not the default
		return nil
	}
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// parse allows flags after files too.
func (o *options) parse(args []string) error {
	for {
		err := o.Parse(args)
		switch {
		case errors.Is(err, flag.ErrHelp):
			return cmp.Or(o.help(), err)
		case err != nil:
			return fmt.Errorf("%s (see --help)", twoDashes.Replace(err.Error()))
		case o.NArg() == 0:
			return nil
		case !o.takesFiles:
			return fmt.Errorf("%q is not a flag: a subcommand comes first, and a pattern needs quotes", o.Arg(0))
		}
		o.files, args = append(o.files, o.Arg(0)), o.Args()[1:]
	}
}

func (o *options) help() error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, o.usage, "\nFlags:\n")
	o.VisitAll(func(f *flag.Flag) {
		value, text := flag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "0", "false"}, f.DefValue) {
			text += " (default " + f.DefValue + ")"
		}
		if f.Usage != "" {
			fmt.Fprintf(w, "  --%s %s\t%s\n", f.Name, value, text)
		}
	})
	return w.Flush()
}
