package inquiry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// subject is something of which each requirement must hold: an origin's requests, or one counter.
type subject struct {
	name string
	// counter has the requests and their latency, and sizes their bytes.
	counter sums.Counter
	sizes   *sums.Count
	// doubt is about all its figures.
	doubt string
}

// Check returns each requirement's result for each subject. The answers are those to
// [Inquiry.Query], and the keys' totals are those of the window that pass the filter.
func (in *Inquiry) Check(answers []sums.Answer, keys []sums.Total) []question.Result {
	var subjects []subject
	if in.Where.Has(question.Counter) {
		subjects = in.pickedCounters(answers, keys)
	} else {
		subjects = in.traffic(answers)
	}
	if len(subjects) == 0 || in.Unknown != nil {
		subjects = []subject{{doubt: in.whyNoSubject()}}
	}

	absent := in.absentHosts()
	var results []question.Result
	for _, s := range subjects {
		s.doubt = cmp.Or(s.doubt, absent)
		for _, requirement := range in.Require {
			result := requirement.Check(s.measure(requirement.Figure))
			if len(subjects) > 1 {
				result.Subject = s.name
			}
			results = append(results, result)
		}
	}
	return results
}

// absentHosts is about a host or a label's value that is asked for, and that no host has. The
// others that are asked for beside it may pass, while it is mistyped or has never started.
func (in *Inquiry) absentHosts() string {
	for _, condition := range in.HostFilter() {
		if !condition.Negated && !slices.Contains(in.valuesOf(condition.Name), condition.Value) {
			return "no host has " + condition.String()
		}
	}
	return ""
}

func (in *Inquiry) whyNoSubject() string {
	switch {
	case len(in.writers) == 0:
		return "nothing is counted under the prefix " + in.fleet.Prefix
	case in.Unknown != nil:
		return "the prefix " + in.fleet.Prefix + " lacks a name in the question"
	case !slices.ContainsFunc(in.writers, in.Passes) && !in.asksOnlyAboutKeys():
		return "no host passes the filter"
	}
	return "no requests are counted: pick an application's counter or timer with --where counter=NAME"
}

func (in *Inquiry) asksOnlyAboutKeys() bool {
	allows := func(origin record.Origin) bool { return in.Where.Allows(question.Origin, origin.String()) }
	return allows(record.Key) && !allows(record.Log) && !allows(record.App)
}

// traffic returns the requests of the logs, and those of the applications if they count any.
func (in *Inquiry) traffic(answers []sums.Answer) []subject {
	var subjects []subject
	for _, answer := range answers {
		requests := answer.Counter(RequestsCounter)
		isOmitted := slices.ContainsFunc(answer.Omissions, func(o sums.Omission) bool {
			return o.Subject == RequestsCounter
		})
		countsRequests := answer.Origin == record.Log || requests.Web || (isOmitted && in.hasHandlers())
		if answer.Writers == 0 || !countsRequests {
			continue
		}
		s := subject{
			name:    "origin=" + answer.Origin.String(),
			counter: requests,
			sizes:   answer.Counter(BytesCounter).Count,
		}
		// The applications that are awaited are feeds and listeners, which serve no requests.
		if answer.Origin == record.Log {
			s.doubt = in.longGone(answer)
		}
		subjects = append(subjects, s)
	}
	return subjects
}

// hasHandlers reports whether a Go service that passes the filter counts web requests. A StatsD
// counter may be called requests too, but a gate is about it only if it is picked.
func (in *Inquiry) hasHandlers() bool {
	handled := record.Counter{Name: RequestsCounter, Web: true}
	return slices.ContainsFunc(in.writers, func(w fleetcache.Status) bool {
		return w.Head.Origin == record.App && in.Passes(w) && slices.Contains(w.Head.Counters, handled)
	})
}

// pickedCounters returns the counters that pass the filter, and those that it names in vain.
func (in *Inquiry) pickedCounters(answers []sums.Answer, keys []sums.Total) []subject {
	var subjects []subject
	for _, answer := range answers {
		for _, counter := range slices.Concat(answer.Counters, leftOut(answer)) {
			subjects = append(subjects, counterSubject(answer.Origin, counter, in.longGone(answer)))
		}
	}
	for _, counter := range keyCounters(keys) {
		subjects = append(subjects, counterSubject(record.Key, counter, ""))
	}
	for _, condition := range in.Where.Only(question.Counter) {
		isFound := slices.ContainsFunc(subjects, func(s subject) bool { return s.counter.Name == condition.Value })
		if !condition.Negated && !isFound {
			doubt := fmt.Sprintf("no counter or timer named %s passes the filter", condition.Value)
			subjects = append(subjects, subject{name: condition.String(), doubt: doubt})
		}
	}
	return subjects
}

// leftOut returns, with no figures, the counters of which an answer has only an omission.
func leftOut(answer sums.Answer) []sums.Counter {
	var counters []sums.Counter
	for _, omission := range answer.Omissions {
		isOfCounter := omission.Subject != "" && (omission.Kind == record.Counts || omission.Kind == record.Latency)
		if !isOfCounter || answer.Counter(omission.Subject).Figures != (sums.Figures{}) {
			continue
		}
		if !slices.ContainsFunc(counters, func(c sums.Counter) bool { return c.Name == omission.Subject }) {
			counters = append(counters, sums.Counter{Name: omission.Subject})
		}
	}
	return counters
}

// keyCounters returns a counter for each key: its grand total or, if that does not pass the
// filter, the sum of its series that do.
func keyCounters(totals []sums.Total) []sums.Counter {
	type keyID struct{ prefix, name string }
	hasGrandTotal := map[keyID]bool{}
	for _, total := range totals {
		if !total.Series.Tagged() {
			hasGrandTotal[keyID{prefix: total.Prefix, name: total.Series.Counter()}] = true
		}
	}

	var counters []sums.Counter
	counts := map[keyID]*sums.Count{}
	for _, total := range totals {
		id := keyID{prefix: total.Prefix, name: total.Series.Counter()}
		if total.Series.Tagged() && hasGrandTotal[id] {
			continue
		}
		count := counts[id]
		if count == nil {
			count = &sums.Count{Coverage: total.Coverage}
			counts[id] = count
			counters = append(counters, sums.Counter{Name: id.name, Figures: sums.Figures{Count: count}})
		}
		count.Seconds = max(count.Seconds, total.Seconds)
		count.Missing = max(count.Missing, total.Missing)
		for class, n := range total.ByClass {
			count.ByClass[class] = counter.Plus(count.ByClass[class], n)
		}
	}
	return counters
}

func counterSubject(origin record.Origin, counter sums.Counter, doubt string) subject {
	s := subject{name: fmt.Sprintf("origin=%v, counter=%s", origin, counter.Name), counter: counter, doubt: doubt}
	if strings.Contains(counter.Name, BytesCounter) {
		s.sizes = counter.Count
	}
	return s
}

// longGone is about the hosts that have been silent all through the window. They mark no figure,
// but one may be serving with no agent, and be the very host that a gate is there to watch.
func (in *Inquiry) longGone(answer sums.Answer) string {
	secondsSinceWindowBegan := in.fleet.Answerer.Now().Unix() - in.End + int64(in.Window)
	var hosts []string
	for _, absence := range answer.Absences {
		isQuiet := absence.Reason == coverage.Silent || absence.Reason == coverage.Stopped
		if isQuiet && absence.Lag >= secondsSinceWindowBegan {
			hosts = appendNew(hosts, absence.Host)
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return fmt.Sprintf("nothing was heard of %s in the window (trailcount retire says that a host is gone)",
		Some(hosts))
}

func (s subject) measure(figure question.Figure) question.Measured {
	var measured question.Measured
	switch {
	case figure.Permille() > 0:
		measured = s.percentile(figure.Permille())
	case figure == question.Bytes:
		measured = s.bytes()
	case figure == question.ErrorRatio:
		measured = s.errorRatio()
	default:
		measured = s.requests(figure == question.Rate)
	}
	if s.doubt != "" {
		measured.Doubt = s.doubt
	}
	return measured
}

func (s subject) percentile(permille int64) question.Measured {
	timing := s.counter.Timing
	switch {
	case timing == nil:
		return question.Measured{Doubt: "there is no latency for this question"}
	case timing.Histogram.Count() == 0:
		return question.Measured{Doubt: "nothing was timed in the window"}
	}
	return measured(timing.Histogram.PercentileMillis(permille), timing.Coverage)
}

func (s subject) bytes() question.Measured {
	if s.sizes == nil {
		return question.Measured{Doubt: "there are no bytes for this question"}
	}
	return measured(float64(s.sizes.ByClass.Sum()), s.sizes.Coverage)
}

func (s subject) errorRatio() question.Measured {
	count := s.counter.Count
	switch {
	case count == nil || !s.counter.Web:
		return question.Measured{Doubt: "there are no counts by status for this question"}
	case s.counter.Name == BytesCounter:
		return question.Measured{Doubt: "it is a share of requests, and counter=bytes has none"}
	case count.ByClass.Sum() == 0:
		return question.Measured{Doubt: "there was no traffic in the window"}
	}
	return measured(count.ByClass.ErrorRatio(), count.Coverage)
}

// requests returns a counter's total or, for a timer, how many durations it has.
func (s subject) requests(perSecond bool) question.Measured {
	var total int64
	var covered coverage.Coverage
	switch {
	case s.counter.Count != nil:
		total = s.counter.Count.ByClass.Sum()
		covered = s.counter.Count.Coverage
	case s.counter.Timing != nil && !s.counter.Web:
		total = s.counter.Timing.Histogram.Count()
		covered = s.counter.Timing.Coverage
	default:
		return question.Measured{Doubt: "there are no counts for this question"}
	}
	if perSecond {
		return measured(covered.RateOf(total), covered)
	}
	return measured(float64(total), covered)
}

func measured(value float64, covered coverage.Coverage) question.Measured {
	m := question.Measured{Value: &value}
	switch {
	case covered.Missing > 0:
		m.Doubt = fmt.Sprintf("it may be wrong (missing=%d)", covered.Missing)
	case covered.Seconds == 0:
		m.Doubt = "no host was counting in the window"
	}
	return m
}
