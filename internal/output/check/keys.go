package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// searchTime limits the reading of per_second keys and the search for patterns, together.
	searchTime = time.Minute
	// maxNamesShown limits the keys that are named as a pattern's matches.
	maxNamesShown = 10
)

func (r *Report) keys(ctx context.Context, cfg *appkeys.Config) {
	r.totalKeys(ctx, cfg)
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	r.perSecondKeys(ctx, cfg)
	if slices.ContainsFunc(cfg.Keys, appkeys.Key.IsPattern) {
		r.patterns(ctx, cfg)
	}
}

func (r *Report) totalKeys(ctx context.Context, cfg *appkeys.Config) {
	for _, v := range cfg.Peek(ctx, cfg.Listed(appkeys.Total)) {
		lead := "key " + mempool.Key(v.Key.Prefix, v.Key.Name) + ": "
		switch {
		case v.NotNumber != "":
			r.fail(lead + "its value on " + v.NotNumber + " is not a whole number: " +
				"create it with the text 0, not a serialized object")
		case v.Servers == 0:
			r.warn(lead + "on no server yet: check the prefix and the name, in the application's letter case")
		default:
			r.ok(fmt.Sprintf("%s%d, on %d of the servers", lead, v.Sum, v.Servers))
		}
	}
}

func (r *Report) perSecondKeys(ctx context.Context, cfg *appkeys.Config) {
	results := appkeys.NewSecondReader(cfg).Read(ctx, time.Now(), cfg.Listed(appkeys.PerSecond))
	for _, result := range results {
		total := &result.Total
		if total.Window != cfg.Windows.Longest() {
			continue
		}
		lead := fmt.Sprintf("keys %s_%s_<unix second>: ", result.Key.Prefix, result.Key.Name)
		if total.Sum() == 0 {
			r.warn(fmt.Sprintf("%snone in the last %v: check the prefix and the name", lead, total.Window))
		} else {
			r.ok(fmt.Sprintf("%s%d in the last %v", lead, total.Sum(), total.Window))
		}
	}
	if cfg.Skipped.Load() > 0 {
		r.fail("some per_second keys do not hold whole numbers")
	}
}

// patterns lists what all patterns match together, and then what each template does.
func (r *Report) patterns(ctx context.Context, cfg *appkeys.Config) {
	found, err := cfg.Find(ctx)
	if err != nil {
		r.fail(err.Error())
		return
	}
	if len(found) > appkeys.MaxKeys {
		r.fail(fmt.Sprintf("%d keys match, and only %d will be counted: use a narrower pattern or template",
			len(found), appkeys.MaxKeys))
	}
	var byPatterns []string
	byTemplate := map[appkeys.Key][]string{}
	for _, m := range found {
		if m.By.Layout == appkeys.Template {
			byTemplate[m.By] = append(byTemplate[m.By], describeMatch(m))
		} else {
			byPatterns = append(byPatterns, describeMatch(m))
		}
	}
	hasStar := func(k appkeys.Key) bool { return k.IsPattern() && k.Layout != appkeys.Template }
	if slices.ContainsFunc(cfg.Keys, hasStar) {
		r.matches("key patterns", byPatterns, cfg.MaxSeries, "will be counted")
	}
	for _, k := range cfg.Keys {
		if k.Layout == appkeys.Template {
			lead := fmt.Sprintf("template %s_%s, counter %s", k.Prefix, k.Name, k.Counter())
			r.matches(lead, byTemplate[k], cfg.MaxSeries, `will keep their tags, with the rest under "other"`)
		}
	}
}

// describeMatch returns a key's name in memcached, and any tags that are made of it.
func describeMatch(m appkeys.Match) string {
	text := mempool.Key(m.Key.Prefix, m.Key.Name)
	for tag, value := range m.Tags {
		text += " " + tag + "=" + value
	}
	return text
}

// matches names the first few keys. If they are more than the limit, fate says what only so many will get.
func (r *Report) matches(lead string, names []string, limit int, fate string) {
	if len(names) == 0 {
		r.warn(lead + ": 0 keys match (check the prefix)")
		return
	}
	shown := names[:min(len(names), maxNamesShown)]
	text := fmt.Sprintf("%s: %d keys match (%s)", lead, len(names), strings.Join(shown, ", "))
	if len(names) > limit {
		r.warn(fmt.Sprintf("%s, and only %d %s: raise max_series", text, limit, fate))
	} else {
		r.ok(text)
	}
}
