package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/source/appkeys"
)

func (r *Report) keys(ctx context.Context, cfg *appkeys.Config) {
	for _, v := range cfg.Peek(ctx, cfg.Listed(appkeys.Total)) {
		lead := "key " + v.Key.Prefix + "_" + v.Key.Name + ": "
		switch {
		case v.NotNumber != "":
			r.fail(lead + "its value on " + v.NotNumber + " is not a whole number: create it with the text 0, not a serialized object")
		case v.Servers == 0:
			r.warn(lead + "on no server yet: check the prefix and the name, in the application's letter case")
		default:
			r.ok(fmt.Sprintf("%s%d, on %d of the servers", lead, v.Sum, v.Servers))
		}
	}

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	results := appkeys.NewSecondReader(cfg).Read(ctx, time.Now(), cfg.Listed(appkeys.PerSecond))
	for _, result := range results {
		t := &result.Total
		lead := fmt.Sprintf("keys %s_%s_<unix second>: ", result.Key.Prefix, result.Key.Name)
		switch {
		case t.Window != cfg.Windows.Longest():
		case t.Sum() == 0:
			r.warn(fmt.Sprintf("%snone in the last %v: check the prefix and the name", lead, t.Window))
		default:
			r.ok(fmt.Sprintf("%s%d in the last %v", lead, t.Sum(), t.Window))
		}
	}
	if cfg.Skipped.Load() > 0 {
		r.fail("some per_second keys do not hold whole numbers")
	}
	if slices.ContainsFunc(cfg.Keys, appkeys.Key.IsPattern) {
		r.patterns(ctx, cfg)
	}
}

func (r *Report) patterns(ctx context.Context, cfg *appkeys.Config) {
	found, err := cfg.Discover(ctx)
	var names []string
	for _, k := range found[:min(len(found), 10)] {
		names = append(names, k.Prefix+"_"+k.Name)
	}
	text := fmt.Sprintf("key patterns: %d keys match (%s)", len(found), cmp.Or(strings.Join(names, ", "), "check the prefix"))
	switch {
	case err != nil:
		r.fail(err.Error())
	case len(found) > cfg.MaxSeries:
		r.warn(fmt.Sprintf("%s, and only %d will be counted: raise max_series", text, cfg.MaxSeries))
	case len(found) == 0:
		r.warn(text)
	default:
		r.ok(text)
	}
}
