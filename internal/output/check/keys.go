package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/mempool"
)

func (r *Report) keys(ctx context.Context, cfg *appkeys.Config) {
	for _, v := range cfg.Peek(ctx, cfg.Listed(appkeys.Total)) {
		lead := "key " + mempool.Key(v.Key.Prefix, v.Key.Name) + ": "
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
	found, err := cfg.Find(ctx)
	if err != nil {
		r.fail(err.Error())
		return
	}
	if len(found) > appkeys.MaxKeys {
		r.fail(fmt.Sprintf("%d keys match, and only %d will be counted: use a narrower pattern or template", len(found), appkeys.MaxKeys))
	}
	var plain []string
	byTemplate := map[appkeys.Key][]string{}
	for _, m := range found {
		name := mempool.Key(m.Key.Prefix, m.Key.Name)
		if m.By.Layout != appkeys.Template {
			plain = append(plain, name)
			continue
		}
		for tag, value := range m.Tags {
			name += " " + tag + "=" + value
		}
		byTemplate[m.By] = append(byTemplate[m.By], name)
	}
	if slices.ContainsFunc(cfg.Keys, func(k appkeys.Key) bool { return k.IsPattern() && k.Layout != appkeys.Template }) {
		r.matches("key patterns", plain, cfg.MaxSeries, "will be counted")
	}
	for _, k := range cfg.Keys {
		if k.Layout == appkeys.Template {
			r.matches(fmt.Sprintf("template %s_%s, counter %s", k.Prefix, k.Name, k.Counter()), byTemplate[k], cfg.MaxSeries, `will keep their tags, with the rest under "other"`)
		}
	}
}

func (r *Report) matches(lead string, names []string, limit int, fate string) {
	text := fmt.Sprintf("%s: %d keys match (%s)", lead, len(names), cmp.Or(strings.Join(names[:min(len(names), 10)], ", "), "check the prefix"))
	switch {
	case len(names) > limit:
		r.warn(fmt.Sprintf("%s, and only %d %s: raise max_series", text, limit, fate))
	case len(names) == 0:
		r.warn(text)
	default:
		r.ok(text)
	}
}
