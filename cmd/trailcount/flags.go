package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/influxdata/telegraf/config"

	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

const serversUsage = "the memcached servers, a `LIST` of host:port or socket paths"

// addLogFlags adds the options of an access_log table, other than its files.
func (o *options) addLogFlags() {
	log := &o.log
	o.StringVar(&log.Format, "log-format", "",
		"the logs' `FORMAT`: auto (default), a format's name, or a server's own format string")
	o.list(&log.Tags, "tags",
		"split the logs' totals by a `LIST` of vhost, route, code, method, file and NAME=FIELD")
	o.repeated(&log.Routes, "route",
		"give the tag route to the paths that match a `PATTERN`, such as /users/{id}; repeats")
	o.repeated(&log.Exclude, "exclude",
		"do not count the paths that match a `PATTERN`; repeats")
	o.list(&log.TrustedProxies, "trusted-proxies",
		"find each client behind a `LIST` of your own proxies: addresses, ranges such as 10.0.0.0/8, or private")
	o.list(&log.Top, "top",
		"rank a `LIST` of client, path, agent, referer, route, vhost, NAME=FIELD and pairs such as route+client")
	o.list(&log.Distinct, "distinct",
		"count the different values of each of a `LIST` of client, path, agent, referer, route, vhost and NAME=FIELD")
	o.repeated(&log.LatencyExclude, "latency-exclude",
		"leave the paths that match a `PATTERN` out of latency, as status 101 always is; repeats")
	o.list(&log.LatencyTags, "latency-tags",
		"split latency by a `LIST` of tags (default route, if it is among --tags)")
}

// addCountingFlags adds the options of a block that mean the same for old logs.
func (o *options) addCountingFlags() {
	b := o.block
	o.StringVar(&b.Prefix, "prefix", b.Prefix,
		"the fleet's `NAME`")
	b.Latency = o.Bool("latency", true,
		"count latency where the logs have it; --latency=false turns it off")
	o.list(&b.Thresholds, "thresholds",
		"count the requests that took no longer than each of a `LIST` (default 100ms,300ms,1s)")
	o.durations(&b.Windows, "windows",
		"the `LIST` of trailing windows, up to 24h (default 1m,1h)")
	o.duration(&b.Period, "period",
		"emit this host's totals for each `DURATION`, such as 1h, to be added up for a bill")
	o.StringVar(&b.Hostname, "hostname", "",
		"this host's `NAME` (default the machine's)")
	o.IntVar(&b.MaxSeries, "max-series", b.MaxSeries,
		"keep `N` tagged series of each counter, and count the rest as \"other\"")
}

// addAgentFlags adds the rest of a block's options, and --config in the place of them all.
func (o *options) addAgentFlags() {
	b := o.block
	o.Func("servers", serversUsage+"; leave it out to count alone", o.addServers)
	o.StringVar(&b.Protocol, "protocol", b.Protocol,
		"the `NAME` of the servers' protocol: text or binary")
	o.repeated(&o.keys, "key",
		"count the key PREFIX_`NAME`, which applications increment; * matches any text; repeats")
	o.Func("template",
		"count the keys that match a `TEMPLATE`, such as orders_{country}, with its tags; repeats", o.addTemplate)
	o.repeated(&o.log.Files, "log",
		"count the access logs that match a `PATTERN`, or that syslog sends to udp://HOST:PORT; repeats")
	o.BoolVar(&o.log.Optional, "log-optional", false,
		"if no file matches --log, take it that nothing is served here, and not that the host is missing")
	o.logFlags = append(o.logFlags, "log-optional")
	o.repeated(&o.statsd, "statsd",
		"count the StatsD counters and timers that are sent to an `ADDRESS`, such as udp://127.0.0.1:8125; repeats")
	o.list(&o.statsdTags, "statsd-tags",
		"keep a `LIST` of the tags that are sent with StatsD values")
	o.duration(&b.Delay, "delay",
		"end the windows a `DURATION` before the present (default 2s)")
	o.StringVar(&b.Report, "report", b.Report,
		"`WHEN` to emit the fleet's points: auto, always or never")
	o.IntVar(&b.ExpectedHosts, "expected-hosts", 0,
		"report any fewer than `N` hosts as missing")
	o.BoolVar(&b.RetireOnStop, "retire-on-stop", false,
		"on a clean stop, tell the fleet that this host is gone and not missing")
	o.Func("label",
		"describe this host by a `NAME=VALUE`, such as zone=b, for show's --where and --by; repeats", o.addLabel)
	o.StringVar(&b.StateFile, "state-file", "",
		"the `FILE` that counts and log positions are kept in")

	o.blockFlags = o.flagNames()
	o.StringVar(&o.configFile, "config", "",
		"take the options from a `FILE` instead; see sample-config")
}

func (o *options) addServers(list string) error {
	servers := splitList(list)
	if len(servers) == 0 {
		servers = []string{list} // for Init to refuse
	}
	o.block.Servers = append(o.block.Servers, servers...)
	return nil
}

func (o *options) addLabel(label string) error {
	name, value, found := strings.Cut(label, "=")
	if !found {
		return errors.New("it is not NAME=VALUE, as in zone=b")
	}
	name = strings.TrimSpace(name)
	if _, given := o.block.Labels[name]; given {
		return fmt.Errorf("the label %q is given twice", name)
	}
	if o.block.Labels == nil {
		o.block.Labels = map[string]string{}
	}
	o.block.Labels[name] = strings.TrimSpace(value)
	return nil
}

func (o *options) addTemplate(template string) error {
	o.block.Buckets = append(o.block.Buckets, trailcount.Bucket{Templates: []string{template}})
	return nil
}

// repeated adds a flag that gives one value each time, which may have commas.
func (o *options) repeated(values *[]string, name, usage string) {
	o.Func(name, usage, appendTo(values))
}

// list adds a flag whose values are separated by commas or spaces.
func (o *options) list(values *[]string, name, usage string) {
	o.Func(name, usage, appendList(values))
}

func (o *options) duration(value *config.Duration, name, usage string) {
	o.Func(name, usage, setDuration(value))
}

func (o *options) durations(values *[]config.Duration, name, usage string) {
	o.Func(name, usage, func(list string) error {
		for _, text := range splitList(list) {
			var value config.Duration
			if err := setDuration(&value)(text); err != nil {
				return err
			}
			*values = append(*values, value)
		}
		return nil
	})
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

func appendList(list *[]string) func(string) error {
	return func(values string) error {
		if *list == nil {
			*list = []string{} // an empty list is not the default
		}
		*list = append(*list, splitList(values)...)
		return nil
	}
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}
