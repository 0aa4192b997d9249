package history

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/process/version"
)

// HostName checks the option hostname. An empty one means this machine.
func HostName(host string) (string, error) {
	if host == "" {
		host, _ = os.Hostname() // a failure leaves it empty, which is refused below
	}
	if !series.IsClean(host) {
		return "", fmt.Errorf("hostname: %.80q must be 1 to 255 bytes of printable text, with no backslash", host)
	}
	return host, nil
}

// FirstHead returns the head of a new writer that begins to count now.
func FirstHead(origin record.Origin, host string, now time.Time) record.Head {
	return record.Head{
		Writer:      record.WriterID(rand.Uint64()),
		Origin:      origin,
		Host:        host,
		Software:    version.Number,
		StartedNano: now.UnixNano(),
		Began:       now.Unix(),
		Through:     now.Unix(),
		Annex:       record.Annex{Joined: now.Unix()},
	}
}

// Who the writer is.

// Writer returns the writer's id.
func (h *History) Writer() record.WriterID { return h.head.Writer }

// Lineage returns what the writer has in common with those before and after it.
func (h *History) Lineage() record.Lineage { return h.head.Lineage() }

// Joined returns when the writer was first started.
func (h *History) Joined() int64 { return h.head.Joined }

// SetLabels describes the writer's host.
func (h *History) SetLabels(labels record.Labels) { h.head.Labels = labels }

// SetSource names a writer of origin App that is expected back after it stops.
func (h *History) SetSource(name string) { h.head.Source = series.Clean(name) }

// SetHealth replaces the numbers that the writer shows about itself, of which
// the first [record.MaxHealthFields] are kept.
func (h *History) SetHealth(fields []record.HealthField) {
	h.head.Health = nil
	for _, f := range fields[:min(len(fields), record.MaxHealthFields)] {
		h.head.Health = append(h.head.Health, record.HealthField{Name: series.Clean(f.Name), Value: f.Value})
	}
}

// What it counts.

// SetCounters replaces the names that the writer counts under. The caller must not change the list.
func (h *History) SetCounters(counters []record.Counter) { h.head.Counters = counters }

// Counters returns the names that the writer counts under. The caller must not change the list.
func (h *History) Counters() []record.Counter { return h.head.Counters }

// AddCounter adds a name to those that the writer counts under, unless it is among them.
func (h *History) AddCounter(c record.Counter) {
	if !slices.ContainsFunc(h.head.Counters, func(known record.Counter) bool { return known.Name == c.Name }) {
		h.head.Counters = append(slices.Clip(h.head.Counters), c) // snapshots share the old list
	}
}

// SetExclusion says which requests the writer leaves out.
func (h *History) SetExclusion(e record.Exclusion) { h.head.Exclusion = e }

// SwitchOff says that the writer has been told to leave out some kinds, so it is not missing from them.
func (h *History) SwitchOff(kinds ...record.Kind) {
	for _, kind := range kinds {
		h.head.Off |= 1 << kind
	}
}

// Declare says that the writer counts a topic. Declaring it again changes nothing.
func (h *History) Declare(topic record.Topic) {
	if h.head.Ability(topic) == nil {
		h.head.Abilities = append(h.head.Abilities, record.Ability{Topic: topic})
	}
}

// Undeclare says that the writer no longer counts a topic.
func (h *History) Undeclare(topic record.Topic) {
	h.head.Abilities = slices.DeleteFunc(h.head.Abilities, func(a record.Ability) bool { return a.Topic == topic })
}

// Activate declares a topic, and says that it is to have points.
func (h *History) Activate(topic record.Topic) {
	h.Declare(topic)
	h.head.Ability(topic).Active = true
}

// LackedBefore says that something was counted without a declared topic, before a second.
func (h *History) LackedBefore(topic record.Topic, second int64) {
	if ability := h.head.Ability(topic); ability != nil {
		ability.Since = max(ability.Since, second)
	}
}

// Ability returns what has been said of a topic, and whether it has been declared.
func (h *History) Ability(topic record.Topic) (record.Ability, bool) {
	if ability := h.head.Ability(topic); ability != nil {
		return *ability, true
	}
	return record.Ability{}, false
}

// Abilities returns what has been said of every declared topic.
func (h *History) Abilities() []record.Ability { return slices.Clone(h.head.Abilities) }

// How far it has counted.

// Began returns the first second that the writer has counted in.
func (h *History) Began() int64 { return h.head.Began }

// Through returns the second before which everything has been counted.
func (h *History) Through() int64 { return h.head.Through }

// LostBefore returns the second before which counts may be wrong, or 0.
func (h *History) LostBefore() int64 { return h.head.LostBefore }

// KeptFrom returns the earliest second that a page of any kind still takes.
func (h *History) KeptFrom() int64 {
	return min(slices.Min(h.head.KeptFrom[:]), slices.Min(h.head.SummariesFrom[:]))
}

// BeginAt says where a new writer's counting begins.
func (h *History) BeginAt(second int64) { h.head.Began = second }

// ReachBack moves the beginning back to a second, if that is earlier.
func (h *History) ReachBack(second int64) { h.head.Began = min(h.head.Began, second) }

// Advance says that everything before a second has been counted. It never goes back.
func (h *History) Advance(through int64) { h.head.Through = max(h.head.Through, through) }

// Rewind takes back the claim to have counted anything from a second on.
func (h *History) Rewind(through int64) { h.head.Through = min(h.head.Through, through) }

// LoseBefore says that counts before a second may be wrong, and will stay so.
func (h *History) LoseBefore(second int64) { h.head.LostBefore = max(h.head.LostBefore, second) }

// FoldedBefore says that the source itself has folded series before a second.
func (h *History) FoldedBefore(second int64) {
	h.head.FoldedBefore = max(h.head.FoldedBefore, second)
}

// SetUnreadable says whether some of the input cannot be read just now.
func (h *History) SetUnreadable(unreadable bool) { h.head.Unreadable = unreadable }

// How it ends.

// Stop says that the next snapshot is the last of this process.
func (h *History) Stop() { h.head.Stopped = true }

// Stopped reports whether Stop or Retire has been called.
func (h *History) Stopped() bool { return h.head.Stopped }

// Retire is Stop for a host that will serve nothing more.
func (h *History) Retire() {
	h.head.Stopped = true
	h.head.Retired = true
}

// Retired reports whether Retire has been called.
func (h *History) Retired() bool { return h.head.Retired }

// Retired returns the next head of a dead writer whose host has served nothing since it
// was last heard. What it had not read by then, beyond the delay, is lost.
func Retired(head record.Head, delay time.Duration) record.Head {
	wasBehind := head.Through < head.Beat()-int64(delay/time.Second)
	if wasBehind {
		head.LostBefore = max(head.LostBefore, head.Beat()+1)
	}
	head.Retired = true
	head.Version++
	return head
}

// Withdrawn returns the next head of a dead writer whose counts another has too.
func Withdrawn(head record.Head) record.Head {
	head.Pages = nil
	head.Abilities = nil
	head.LostBefore = 0
	head.Off = record.AllOff
	head.Retired = true
	head.Version++
	return head
}

// OnServer returns the head for a server that was last found to have lost the writer's records at a second.
func OnServer(head record.Head, refilledAt int64) record.Head {
	head.RefilledAt = refilledAt
	return head
}

// AsOf returns the head of a replay that has come as far as a second, and has lost counts before another.
func AsOf(head record.Head, through, lostBefore int64) record.Head {
	head.Through = through
	head.LostBefore = max(head.LostBefore, lostBefore)
	return head
}

// Unpublishable returns what is left of a head that is too large for a record: enough
// for readers to tell which points the writer belongs in, and that its counts are lost.
func Unpublishable(head record.Head) record.Head {
	head.Pages = nil
	isDetail := func(a record.Ability) bool { return a.Detail != "" }
	head.Abilities = slices.DeleteFunc(slices.Clone(head.Abilities), isDetail)
	head.LostBefore = max(head.LostBefore, head.Beat()+1)
	return head
}
