package show

import (
	"cmp"
	"maps"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

func (f *Fleet) addCounters(totals []sums.Total, trends map[record.Origin]trend, unsupported func(*sums.Total) bool) {
	for i, t := range totals {
		if i == 0 || t.Series != totals[i-1].Series || t.Origin != totals[i-1].Origin || t.Prefix != totals[i-1].Prefix {
			c := Counter{Prefix: t.Prefix, Origin: t.Origin.String(), Name: t.Series.Counter(), Tags: maps.Collect(t.Series.Tags)}
			if name := c.Name; !t.Series.Tagged() {
				if t.Origin == record.Key {
					name = t.Prefix + " " + name
				}
				c.Trend = trends[t.Origin].of(name)
			}
			f.Counters = append(f.Counters, c)
		}
		w := Window{Window: t.Window.String(), Sum: t.Sum(), Seconds: t.Seconds, Hosts: t.Hosts, Missing: t.Missing, Unsupported: t.Missing > 0 && unsupported(&t)}
		if t.Web {
			w.Sum5xx = &totals[i].ByClass[errorClass]
		}
		c := &f.Counters[len(f.Counters)-1]
		c.Windows = append(c.Windows, w)
	}
}

func (f *Fleet) addWriters(writers []fleetcache.Status, trends map[record.Origin]trend, now time.Time) {
	whole := map[string]float64{}
	for _, s := range writers {
		h := &s.Head
		w := Writer{Host: hostOf(s.Writer), Origin: h.Origin.String(), Version: h.Software, Missing: s.Missing, Stopped: h.Stopped, Retired: h.Retired}
		w.Reporter = h.Reporting && !h.Stopped && s.Alive
		if w.LagSeconds = max(0, now.Unix()-h.Through); h.Version == 0 {
			w.LagSeconds = now.Unix() - s.Heard
		}
		if t, counts := trends[h.Origin]; counts {
			added := t.add(s.Pages)
			for name, n := range added {
				if _, web := added[requestsCounter]; !web || name == requestsCounter {
					w.Share += float64(n)
				}
			}
		}
		whole[w.Origin] += w.Share
		f.Writers = append(f.Writers, w)
	}
	for i, w := range f.Writers {
		f.Writers[i].Share /= max(whole[w.Origin], 1)
	}
}

func hostOf(w *sums.Writer) string { return cmp.Or(w.Head.Host, series.Unknown) }
