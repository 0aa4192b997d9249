package logformat

import (
	"slices"
	"strings"
)

// builtIn is a format that has a name.
type builtIn struct {
	name    string
	aliases []string
	// durationAdvice says how to get a duration into lines that have none.
	durationAdvice string

	// One of the following says how its lines are read.

	// layouts are format strings in a dialect. A line is read by the first that fits it.
	dialect *dialect
	layouts []string
	// syntax is that of a format whose fields have labels.
	syntax *syntax
	// custom makes a reader of the format's own.
	custom func(*Need) reader
}

// builtIns are the formats that auto tries, in that order.
var builtIns = []builtIn{
	{
		name:    "combined",
		aliases: []string{"common", "vhost_combined", "ingress-nginx"},
		custom:  newCombined,
		durationAdvice: "add rt=$request_time to the end of nginx's log_format, or rt=%Dus to Apache's LogFormat; " +
			"if the lines have a duration already, set format to the server's own",
	},
	{
		name:   "json",
		syntax: jsonSyntax,
		durationAdvice: `add "request_time":$request_time to nginx's log_format, or name the field and its unit, ` +
			`as in format = "json duration=NAME:ms"`,
	},
	{
		name:           "haproxy",
		dialect:        haproxy,
		layouts:        []string{haproxyHTTP},
		durationAdvice: "remove option logasap, so that HAProxy logs each request when it has ended",
	},
	{
		name:           "envoy",
		aliases:        []string{"istio"},
		dialect:        envoy,
		layouts:        envoyLayouts,
		durationAdvice: envoy.durationAdvice,
	},
	{
		name:    "alb",
		aliases: []string{"elb"},
		dialect: loadBalancer,
		layouts: loadBalancerLayouts,
	},
	{
		name:    "s3",
		dialect: s3,
		layouts: s3Layouts,
	},
	{
		name:           "w3c",
		aliases:        []string{"iis", "cloudfront"},
		custom:         newW3C,
		durationAdvice: "add the field time-taken to the log",
	},
	{
		name:    "nginx-proxy-manager",
		aliases: []string{"npm"},
		dialect: nginx,
		layouts: proxyManagerLayouts,
		durationAdvice: "add $request_time to a log_format of your own in its custom nginx configuration, " +
			"and set format to that",
	},
	{
		name:   "ltsv",
		syntax: ltsvSyntax,
		durationAdvice: "add reqtime:$request_time to nginx's log_format, or name the field and its unit, " +
			`as in format = "ltsv duration=NAME:ms"`,
	},
	{
		name:   "logfmt",
		syntax: logfmtSyntax,
		durationAdvice: "add a field such as duration=12ms, or name the field and its unit, " +
			`as in format = "logfmt duration=NAME:ms"`,
	},
}

// findBuiltIn returns the format that has a name or an alias, or nil.
func findBuiltIn(name string) *builtIn {
	name = strings.ToLower(name)
	for i, b := range builtIns {
		if b.name == name || slices.Contains(b.aliases, name) {
			return &builtIns[i]
		}
	}
	return nil
}

func builtInNames() string {
	var names []string
	for _, b := range builtIns {
		names = append(names, b.name)
	}
	return strings.Join(names, ", ")
}

func (b *builtIn) candidate(r reader) candidate {
	return candidate{reader: r, name: b.name, durationAdvice: b.durationAdvice}
}

func (b *builtIn) newReader(need *Need) reader {
	switch {
	case b.custom != nil:
		return b.custom(need)
	case b.syntax != nil:
		return newGuessingLabelled(b.syntax, need)
	}
	return compileLayouts(b.dialect, b.layouts, need)
}
