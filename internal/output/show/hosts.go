package show

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// State is the first thing to know about a host. The manual explains each.
type State string

// The states.
const (
	Failing State = "failing"
	Missing State = "missing"
	Slow    State = "slow"
	Errors  State = "errors"
	Unknown State = "unknown"
	Idle    State = "idle"
	OK      State = "ok"
	Stopped State = "stopped"
	Retired State = "retired"
)

const (
	// FailingRatio is the error ratio of a row that is failing. It is well below the shipped
	// alert's, since an incident fills only part of the window at first.
	FailingRatio = 0.01
	// A host is slow if its p99 is slowFactor times the median host's, and slowMillis more.
	slowFactor = 2
	slowMillis = 100
)

// presence is whether a host's agent runs at the end of the window.
type presence int

const (
	running presence = iota
	notRunning
	gone
)

// hosts returns one for each name among an origin's writers, in order.
func (l *look) hosts(plan *originPlan, writers []fleetcache.Status) []Host {
	byName := map[string][]fleetcache.Status{}
	for _, w := range writers {
		if w.Head.Origin == plan.origin {
			byName[w.Host()] = append(byName[w.Host()], w)
		}
	}
	rows := map[string]Row{}
	if hasTraffic(plan) {
		for _, row := range l.trafficRows(plan.breakdown(plan.hosts)) {
			rows[row.Name] = row
		}
	}
	reasons := map[string][]string{}
	for _, a := range plan.main.answer.Absences {
		reasons[a.Host] = append(reasons[a.Host], string(a.Reason))
	}
	mostErrors := mostErrorsByHost(plan.breakdown(plan.failures))

	hosts := []Host{}
	for name, own := range byName {
		latest := own[len(own)-1]
		h := Host{
			Row:        rows[name],
			Labels:     l.labelsOf(latest),
			Reasons:    reasons[name],
			MostErrors: mostErrors[name],
			Version:    latest.Head.Software,
		}
		h.Name = name
		h.Values = nil
		h.State = h.state(l.presenceOf(own, plan.main.query.End), hasTraffic(plan) || !keepsCounts(plan.main.answer))
		hosts = append(hosts, h)
	}
	markSlow(hosts)
	slices.SortFunc(hosts, l.options.Order.compareHosts)
	return hosts
}

func (l *look) labelsOf(w fleetcache.Status) map[string]string {
	if len(l.inquiry.Names.Labels) == 0 {
		return nil
	}
	labels := map[string]string{}
	for _, name := range l.inquiry.Names.Labels {
		labels[name] = w.Head.Labels.Value(name)
	}
	return labels
}

// mostErrorsByHost names, for each host, its row with the most 5xx in a breakdown by host and tags.
func mostErrorsByHost(failures sums.Breakdown) map[string]string {
	names := map[string]string{}
	most := map[string]int64{}
	for _, row := range failures.Rows {
		host := row.Values[0]
		errors := known(requestsOf(row.Figures[requestsCounter].Count)).Sum5xx
		if errors > most[host] {
			tags := failures.By[1:]
			names[host] = rowName(tags, valuesByName(tags, row.Values[1:]))
			most[host] = errors
		}
	}
	return names
}

// presenceOf takes a host's writers, the latest last.
func (l *look) presenceOf(writers []fleetcache.Status, end int64) presence {
	runs := func(w fleetcache.Status) bool { return w.Alive && !w.Head.Stopped && !w.Head.Retired }
	if !l.inquiry.IsPresent(end) {
		runs = func(w fleetcache.Status) bool { return w.Head.Through >= end }
	}
	switch {
	case slices.ContainsFunc(writers, runs):
		return running
	case writers[len(writers)-1].Head.Retired:
		return gone
	}
	return notRunning
}

// state takes whether the host should have a number of requests.
func (h *Host) state(p presence, needsRequests bool) State {
	switch {
	case p == gone:
		return Retired
	case h.IsFailing():
		return Failing
	case len(h.Reasons) > 0:
		return Missing
	case p == notRunning:
		return Stopped
	case h.errors() > 0:
		return Errors
	case h.Requests == nil && needsRequests:
		return Unknown
	case h.Requests != nil && h.Requests.Sum == 0:
		return Idle
	}
	return OK
}

func markSlow(hosts []Host) {
	var p99s []float64
	for _, h := range hosts {
		if h.isTimed() {
			p99s = append(p99s, h.p99())
		}
	}
	if len(p99s) == 0 {
		return
	}
	slices.Sort(p99s)
	median := p99s[(len(p99s)-1)/2]
	for i, h := range hosts {
		isOtherwiseFine := h.State == OK || h.State == Errors
		if isOtherwiseFine && isSlower(h.p99(), median) {
			hosts[i].State = Slow
		}
	}
}

// isSlower reports whether a latency is so much above another that a person should look.
func isSlower(millis, usual float64) bool { return millis >= max(slowFactor*usual, usual+slowMillis) }
