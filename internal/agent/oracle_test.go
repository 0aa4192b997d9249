package agent

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/accesslog"
)

// account is what the oracle keeps of a machine, beside its requests.
type account struct {
	wroteAt time.Time
	// muteAt is the last second in which it had no agent that could reach memcached.
	muteAt int64
	// behindAt is the last second in which its clock was set back.
	behindAt int64
	// endedAt is when its last agent ended, and retired is set if anyone may have retired it since.
	endedAt int64
	retired bool
	// amnesic is set if an agent has started with neither its state file nor memcached's
	// copy, and stateLost if one has started without the former.
	amnesic, stateLost bool
	// stateless is set from the loss of its state file until an agent makes another.
	stateless bool
	// rolledBack is set once its state file has been replaced by an earlier one.
	rolledBack bool
	// periods has the last point of each period and series, as a database would.
	periods map[periodID]sums.Total
}

type periodID struct {
	length window.Length
	end    int64
	series series.Key
}

// verdicts counts the points of each measurement.
type verdicts map[string]*[3]int

const (
	pointRight = iota
	pointMarked
	pointExcused
)

func (v *verdicts) add(measurement string, verdict, n int) {
	if *v == nil {
		*v = verdicts{}
	}
	if (*v)[measurement] == nil {
		(*v)[measurement] = new([3]int)
	}
	(*v)[measurement][verdict] += n
}

func measurementOf(name string, key series.Key) string {
	if key.Tagged() {
		return name + "_by"
	}
	return name
}

func (m *machine) noteStart() {
	if m.muteAt = time.Now().Unix(); len(m.writers) > 1 && (m.settings.unwritable || m.stateless) {
		m.stateLost, m.amnesic = true, m.amnesic || m.cutOff.Load() || !m.notesOnRecord()
	}
	m.stateless = m.stateless && m.settings.unwritable
}

func (m *machine) notesOnRecord() bool {
	h := m.onRecord()
	return h != nil && slices.ContainsFunc(m.servers, func(s *simulatedServer) bool {
		items, _ := s.GetMulti(m.t.Context(), []string{record.PageName(h.Writer, h.Pages[len(h.Pages)-1].ID)})
		return s.answers() && len(items) > 0
	})
}

func (m *machine) noteVoice() {
	if m.process == nil || !m.process.counting() || m.cutOff.Load() || m.losesReplies.Load() || m.process.commands.Load() < 1<<30 {
		m.muteAt = time.Now().Unix()
	}
	if m.drift.Load() < 0 {
		m.behindAt = time.Now().Unix()
	}
}

func (w *fleetWorld) heads() map[*machine]*record.Head {
	heads := map[*machine]*record.Head{}
	for _, m := range w.machines {
		heads[m] = m.onRecord()
	}
	return heads
}

func (m *machine) during(span window.Range) []request {
	at := func(second int64) int {
		return sort.Search(len(m.requests), func(i int) bool { return m.requests[i].second >= second })
	}
	return m.requests[at(span.From):at(span.To)]
}

func spanOf(s sums.Scope) window.Range { return window.Range{From: s.End - int64(s.Window), To: s.End} }

// truth is all the requests of a stretch of time, and those of them that a complete point has no excuse to lack.
// A host that has switched latency off owes none of it.
type truth struct{ all, owed, timed []request }

// truthFor has the only excuses for a complete point to be low.
func (m *machine) truthFor(s sums.Scope, report *sums.Report) (t truth) {
	span := spanOf(s)
	for _, o := range m.machines {
		t.all = append(t.all, o.during(span)...)
		seen := m.process.seen[o]
		mute := o.process == nil || o.muteAt >= time.Now().Unix()-1
		// One look cannot tell a clock that is behind from a head that is old.
		seemsMute := mute || m.process.firstLook && o.behindAt >= time.Now().Unix()-1
		before := len(t.owed)
		switch unheard := mute || m.outageAt >= time.Now().Unix()-1; {
		case seen == nil && unheard:
			// Neither memcached nor the reporter has any word of it,
		case seen != nil && seen.Retired && unheard:
			// or of its return.
			t.owed = append(t.owed, o.kept(window.Range{From: span.From, To: max(span.From, min(span.To, seen.BeatMilli/1000))})...)
		case seemsMute && m.process.heard[o] < span.From && (m.replaced(o) || named(report, o.name, s.Window)):
			// It was silent all through the window, and is named instead.
		default:
			t.owed = append(t.owed, o.kept(span)...)
		}
		if !o.untimed(seen) {
			t.timed = append(t.timed, t.owed[before:]...)
		}
	}
	return t
}

// untimed reports whether the machine has latency = false, or had when the reporter last saw its head.
func (m *machine) untimed(seen *record.Head) bool {
	return m.process != nil && !accesslog.Of(m.process.cfg.Sources).Logs[0].Kind.Latency || seen != nil && seen.Off&(1<<record.Latency) != 0
}

// kept leaves out the requests whose log, state file and copy in memcached all are gone.
func (m *machine) kept(span window.Range) []request {
	return slices.DeleteFunc(slices.Clone(m.during(span)), func(r request) bool { return r.deleted && m.amnesic })
}

// replaced reports whether a later machine has the name of one.
func (w *fleetWorld) replaced(m *machine) bool {
	return slices.ContainsFunc(w.machines[slices.Index(w.machines, m)+1:], func(o *machine) bool { return o.name == m.name })
}

func named(report *sums.Report, host string, length window.Length) bool {
	return slices.ContainsFunc(report.Absences, func(a sums.Absence) bool { return a.Host == host && a.Window == length })
}

// valuesOf returns a key's vhost and code, which are empty and 0 if it has no such tag.
func valuesOf(key series.Key) (v request) {
	for name, value := range key.Tags {
		if name == "vhost" {
			v.vhost = value
		} else {
			v.status, _ = strconv.Atoi(value)
		}
	}
	return v
}

func (r *request) has(v request) bool {
	return (v.vhost == "" || v.vhost == r.vhost) && (v.status == 0 || v.status == r.status)
}

// selected returns the requests of a series. The series other has all that none of its peers has.
func selected(requests []request, key series.Key, peers []series.Key) (chosen []request) {
	if !key.Tagged() {
		return requests
	}
	rest, values := key.IsFolded(), []request{valuesOf(key)}
	if rest {
		values = nil
		for _, peer := range peers {
			if peer != key && peer.Folded() == key {
				values = append(values, valuesOf(peer))
			}
		}
	}
	for i := range requests {
		if slices.ContainsFunc(values, requests[i].has) != rest {
			chosen = append(chosen, requests[i])
		}
	}
	return chosen
}

func (r *request) weight(counter string) int64 {
	switch {
	case counter == "bytes":
		return r.size
	case counter == "errors" && r.status < 500:
		return 0
	}
	return 1
}

func byClass(requests []request, counter string) (sums [series.Classes]int64) {
	for _, r := range requests {
		sums[r.status/100] += r.weight(counter)
	}
	return sums
}

func keysOf(totals []sums.Total) (keys []series.Key) {
	for _, t := range totals {
		if len(keys) == 0 || keys[len(keys)-1] != t.Series {
			keys = append(keys, t.Series)
		}
	}
	return keys
}

func (m *machine) wrong(measurement string, s sums.Scope, key series.Key, format string, args ...any) {
	m.t.Helper()
	m.t.Fatalf("at %s, %s's %s %q over %v to %s is complete, but %s", time.Now().UTC().Format("04:05"), m.name, measurement, key, s.Window,
		time.Unix(s.End, 0).UTC().Format("04:05"), fmt.Sprintf(format, args...))
}

func (m *machine) judgeReport(report *sums.Report, heads map[*machine]*record.Head) {
	p, now := m.process, time.Now().Unix()
	p.firstLook = now-p.reported > int64(keepReaderFor/time.Second)
	if p.firstLook {
		p.seen = map[*machine]*record.Head{}
		p.heard = map[*machine]int64{}
	}
	for o, h := range heads {
		if m.cutOff.Load() {
			continue
		}
		latest := later(p.seen[o], h)
		if latest != p.seen[o] {
			p.heard[o] = min(latest.Beat(), now) // its clock may be ahead
		}
		p.seen[o] = latest
	}
	p.reported = now
	m.judgeAbsences(report)
	truths := map[window.Range]truth{}
	judge := func(name string, s sums.Scope, key series.Key, check func(truth) (exact bool)) {
		if name = measurementOf(name, key); s.Missing > 0 {
			m.verdicts.add(name, pointMarked, 1)
			return
		}
		if _, ok := truths[spanOf(s)]; !ok {
			truths[spanOf(s)] = m.truthFor(s, report)
		}
		m.verdicts.add(name, map[bool]int{true: pointRight, false: pointExcused}[check(truths[spanOf(s)])], 1)
	}
	keys := keysOf(report.Totals)
	for _, total := range report.Totals {
		judge("trailcount", total.Scope, total.Series, func(t truth) bool { return m.judgeTotal("trailcount", total, t, keys) })
	}
	var timed []series.Key
	for _, l := range report.Latencies {
		timed = append(timed, l.Series)
	}
	for _, l := range report.Latencies {
		judge("trailcount_latency", l.Scope, l.Series, func(t truth) bool { return m.judgeLatency(l, t, timed) })
	}
	for _, top := range report.Tops {
		judge("trailcount_top", top.Scope, "", func(t truth) bool { return m.judgeTop(top, t) })
	}
	m.verdicts.add("trailcount_missing", pointMarked, len(report.Absences))
}

// judgeAbsences wants a machine whose agent has long ended to be named, until it is retired.
func (m *machine) judgeAbsences(report *sums.Report) {
	for o, seen := range m.process.seen {
		if seen == nil || seen.Retired || o.process != nil || m.replaced(o) || o.retired {
			continue
		}
		for _, total := range report.Totals {
			if o.endedAt < total.End && !named(report, o.name, total.Window) {
				m.t.Fatalf("at %s, %s does not name %s over %v", time.Now().UTC().Format("04:05"), m.name, o.name, total.Window)
			}
		}
	}
}

func (m *machine) judgeTotal(name string, total sums.Total, t truth, peers []series.Key) (exact bool) {
	all := byClass(selected(t.all, total.Series, peers), total.Series.Counter())
	if all == total.ByClass {
		return true
	}
	owed := byClass(selected(t.owed, total.Series, peers), total.Series.Counter())
	for class, n := range total.ByClass {
		if n < owed[class] || n > all[class] {
			m.wrong(name, total.Scope, total.Series, "has %v, not %v (or at least %v)", total.ByClass, all, owed)
		}
	}
	return false
}

func (m *machine) judgeLatency(l sums.Latency, t truth, peers []series.Key) (exact bool) {
	all, owed := selected(t.all, l.Series, peers), selected(t.timed, l.Series, peers)
	if n := int(l.Count()); n > len(all) || n < len(owed) {
		m.wrong("latency", l.Scope, l.Series, "has %d requests, not %d (or at least %d)", n, len(all), len(owed))
	} else if n < len(all) || n == 0 {
		return n == len(all)
	}
	var millis []float64
	var sum float64
	for _, r := range all {
		millis, sum = append(millis, r.took.Seconds()*1000), sum+r.took.Seconds()*1000
	}
	slices.Sort(millis)
	if mean := sum / float64(len(all)); math.Abs(l.MeanMillis()-mean) > 1e-6*mean {
		m.wrong("latency", l.Scope, l.Series, "has a mean of %v ms, not %v", l.MeanMillis(), mean)
	}
	for _, permille := range []int{500, 900, 950, 990, 999} {
		got, want := l.PercentileMillis(int64(permille)), millis[(len(millis)*permille+999)/1000-1]
		if math.Abs(got-want) > max(want/100, 0.001) {
			m.wrong("latency", l.Scope, l.Series, "has %v ms at %d ‰, not %v", got, permille, want)
		}
	}
	for _, within := range l.Within {
		if want := len(slices.DeleteFunc(slices.Clone(all), func(r request) bool { return r.took > within.Threshold })); int(within.N) != want {
			m.wrong("latency", l.Scope, l.Series, "has %d within %v, not %d", within.N, within.Threshold, want)
		}
	}
	return true
}

func byClient(requests []request, counter string) (weights map[string]int64, total int64) {
	weights = map[string]int64{}
	for _, r := range requests {
		weights[r.client] += r.weight(counter)
		total += r.weight(counter)
	}
	return weights, total
}

func (m *machine) judgeTop(top sums.Top, t truth) (exact bool) {
	all, total := byClient(t.all, top.Counter)
	owed, _ := byClient(t.owed, top.Counter)
	key, slack, floor := series.Key(top.Counter), total/200, int64(math.MaxInt64)
	exact = true
	for _, item := range top.Items {
		if item.Sum > all[item.Item] || item.SumMax < owed[item.Item] || item.SumMax-item.Sum > slack || item.Sum > floor {
			m.wrong("top", top.Scope, key, "has %+v, which had %d of %d", item, all[item.Item], total)
		}
		floor, exact = item.Sum, exact && item.SumMax >= all[item.Item]
		delete(owed, item.Item)
	}
	if len(top.Items) < sums.Ranks {
		floor = 0
	}
	for client, n := range owed {
		if n > floor+slack {
			m.wrong("top", top.Scope, key, "overlooks %s, which had %d of %d", client, n, total)
		}
	}
	return exact
}

// judgeOwn takes the seconds that a point says that it covers, which are the last ones.
func (m *machine) judgeOwn(totals []sums.Total) {
	for _, total := range totals {
		if total.Missing > 0 {
			m.verdicts.add("trailcount_host", pointMarked, 1)
			continue
		}
		t := truth{all: m.during(spanOf(total.Scope)), owed: m.during(window.Range{From: total.End - total.Seconds, To: total.End})}
		m.verdicts.add("trailcount_host", map[bool]int{true: pointRight, false: pointExcused}[m.judgeTotal("trailcount_host", total, t, nil)], 1)
	}
}

// bill judges periods. One with fewer seconds than its length must be right for some so many in a row.
func (m *machine) bill(totals []sums.Total) {
	if m.periods == nil {
		m.periods = map[periodID]sums.Total{}
	}
	for _, total := range totals {
		id, name, span := periodID{total.Window, total.End, total.Series}, measurementOf("trailcount_period", total.Series), spanOf(total.Scope)
		if !total.Series.Tagged() && total.Series.Counter() == "requests" {
			m.note("bills %v to %s: %d in %d s, missing=%d", total.Window, time.Unix(total.End, 0).UTC().Format("04:05"), total.Sum(), total.Seconds, total.Missing)
		}
		before, repeated := m.periods[id]
		// A state file from before a period was emitted cannot repeat it, if its log is gone or damaged too.
		if m.rolledBack && total.Missing > 0 && slices.ContainsFunc(m.during(span), func(r request) bool { return r.deleted || r.damaged }) {
			repeated = false
		}
		// What is in other depends on max_series.
		if rest := total.Series.Tagged() && total.Series.IsFolded(); repeated && !rest && !m.stateLost && before.Missing == 0 && (total.Seconds < before.Seconds || total.Sum() < before.Sum()) {
			m.wrong(name, before.Scope, before.Series, "is replaced: %+v by %+v", before, total)
		}
		if m.periods[id] = total; total.Missing > 0 {
			m.verdicts.add(name, pointMarked, 1)
			continue
		}
		peers := keysOf(slices.DeleteFunc(slices.Clone(totals), func(o sums.Total) bool { return o.End != total.End || o.Window != total.Window }))
		var want [series.Classes]int64
		for from := span.From; from+total.Seconds <= span.To && (from == span.From || want != total.ByClass); from++ {
			want = byClass(selected(m.during(window.Range{From: from, To: from + total.Seconds}), total.Series, peers), total.Series.Counter())
		}
		if want != total.ByClass {
			m.wrong(name, total.Scope, total.Series, "has %v in %d s, not %v", total.ByClass, total.Seconds, want)
		}
		m.verdicts.add(name, pointRight, 1)
	}
}

// audit wants the periods before a second to add up to the log, but for those that are marked.
func (m *machine) audit(before int64) {
	var billed, served int64
	var marked []window.Range
	for total := range maps.Values(m.periods) {
		switch {
		case total.Series != "requests" || total.End > before:
		case m.stateLost && total.Window.Duration() != m.settings.period: // nothing remembers that it was emitted
		case total.Missing > 0:
			marked = append(marked, spanOf(total.Scope))
		default:
			billed += total.Sum()
		}
	}
	var unmarked int64
	for _, r := range m.during(window.Range{To: before}) {
		if served++; !slices.ContainsFunc(marked, window.Range{From: r.second, To: r.second + 1}.Overlaps) {
			unmarked++
		}
	}
	if billed > served || billed < unmarked && !m.stateLost {
		m.t.Fatalf("%s's complete periods add up to %d requests, and it served %d, of which %d in no marked period", m.name, billed, served, unmarked)
	}
}
