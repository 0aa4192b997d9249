package writer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
)

const (
	// maxPredecessors limits the earlier writers of the host that are looked at.
	maxPredecessors = 16
	// aliveAfter is how long a predecessor must go on writing to be taken for a process
	// that runs beside ours. Until then it may have been killed a moment ago.
	aliveAfter = 8 * time.Second
)

// search is what a runner has learnt while it looks for where the last process left off.
type search struct {
	began time.Time
	// saved is the runner's section of the state file. Its Snapshot is nil if there is none.
	saved statefile.Part
	// overtaken is set if a process with another state file has had our input.
	overtaken bool
	// preceded is the second after the last that an unknown writer may have counted in, or 0.
	preceded int64
	// superseded are the host's other writers whose input we count again.
	superseded []*record.Head
}

// resume decides where counting goes on from. It reports false if that is not yet known.
func (r *Runner) resume(ctx context.Context, now time.Time) bool {
	if r.section == "" {
		return true
	}
	if r.search.began.IsZero() {
		r.search.began = now
		r.search.saved = r.host.State.Take(r.section)
	}
	predecessors, preceded := r.findPredecessors(ctx, now)
	dead, someAlive := r.sortOutAlive(predecessors, now)
	if someAlive && now.Sub(r.search.began) < aliveAfter {
		// Memcached may lose them before the next look.
		r.search.preceded = max(r.search.preceded, preceded, predecessors[0].Beat()+1)
		return false
	}
	if !someAlive { // one that is alive runs beside us, and has left no gap
		preceded = max(preceded, r.search.preceded)
	}

	if source, ok := r.Source.(Resumer); ok {
		r.resumeReading(ctx, source, dead, someAlive, preceded, now)
	} else {
		r.resumeListening(ctx, dead, preceded, now)
	}
	r.search.saved = statefile.Part{}
	return true
}

// sortOutAlive returns the predecessors that are dead, and whether any other is not. The
// writer of the state file is dead however lately it wrote, since we have that file open.
func (r *Runner) sortOutAlive(predecessors []*record.Head, now time.Time) (dead []*record.Head, someAlive bool) {
	for _, h := range predecessors {
		if fleetcache.Alive(h, now) && !r.isSaved(h) {
			someAlive = true
		} else {
			dead = append(dead, h)
		}
	}
	return dead, someAlive
}

// isSaved reports whether a head is of the writer that the state file has.
func (r *Runner) isSaved(h *record.Head) bool {
	saved := r.search.saved.Snapshot
	return saved != nil && saved.Head.Writer == h.Writer
}

// resumeReading starts a source whose input can be read again, from the best account of it that there is.
func (r *Runner) resumeReading(
	ctx context.Context, source Resumer, dead []*record.Head, someAlive bool, preceded int64, now time.Time,
) {
	switch {
	case r.search.saved.Snapshot != nil:
		r.resumeFromStateFile(source, dead, someAlive, now)
	case someAlive || r.host.State.Cloned():
		// A cloned machine has the input of the one that it was cloned from, which has counted it.
		source.SkipToEnds(now)
	case len(dead) > 0:
		s := r.fetch(ctx, dead[0], now)
		source.Resume(s, s.Notes(), false, now)
	default:
		source.ReadBack(preceded, now)
	}
}

// resumeFromStateFile counts again whatever other writers have counted since the file was written.
func (r *Runner) resumeFromStateFile(source Resumer, dead []*record.Head, someAlive bool, now time.Time) {
	snapshot := r.search.saved.Snapshot
	notes := r.search.saved.Notes
	for _, h := range dead {
		if r.isSaved(h) {
			continue
		}
		r.search.superseded = append(r.search.superseded, h)
		if h.Began < snapshot.Head.Began { // its earlier counts go with it
			snapshot = snapshot.WithLoss(snapshot.Head.Began)
		}
	}
	// Counting again would double what an overtaker has published, unless it can be withdrawn.
	overtakerUnknown := r.search.overtaken && len(dead) == 0 && !someAlive
	if overtakerUnknown && len(r.host.Cache.Servers) > 0 {
		r.host.Cache.Log.Warn("positions", fmt.Errorf(
			"state file %s: its positions are out of date: reading from the logs' ends", r.host.State.Path()))
		notes = nil
	}
	source.Resume(snapshot, notes, true, now)
}

// resumeListening starts a source that cannot be read again. It goes on as the last writer
// of its name, if there was one, and owns up to the time for which nothing listened.
func (r *Runner) resumeListening(ctx context.Context, dead []*record.Head, preceded int64, now time.Time) {
	last := r.search.saved.Snapshot
	if len(dead) > 0 { // which wrote later than the state file
		last = r.fetch(ctx, dead[0], now)
	}
	if last != nil {
		r.History.Inherit(last)
	} else {
		r.History.BeginAt(now.Unix()) // its input was taken just before
	}
	if last != nil || preceded > 0 {
		r.History.LoseBefore(r.host.Now().Unix() + 1)
	}
}

// findPredecessors returns the writers of our lineage that have surely had our input, the
// latest first, but for those that wrote no later than the state file. It also returns the
// second after the last that any other may have counted our input in, or 0.
func (r *Runner) findPredecessors(ctx context.Context, now time.Time) (sure []*record.Head, preceded int64) {
	ctx, cancel := context.WithTimeout(ctx, 4*r.host.Timeout)
	defer cancel()
	brief, cancel := context.WithTimeout(ctx, r.host.Timeout)
	defer cancel()
	// If no server answers, and there is a predecessor, it is missing while it overlaps with us.
	heads, headless, _ := r.host.Cache.HeadsOfLineage(brief, r.History.Lineage())
	preceded = min(headless, now.Unix()+1)
	heads = slices.DeleteFunc(heads, r.irrelevant)
	for _, h := range heads[:min(len(heads), maxPredecessors)] {
		sameInput, present := r.recognises(ctx, h)
		if present {
			sure = append(sure, h)
		} else if sameInput && !h.Retired {
			preceded = max(preceded, h.Beat()+1)
		}
	}
	return sure, preceded
}

func (r *Runner) irrelevant(h *record.Head) bool {
	saved := r.search.saved.Snapshot
	beforeStateFile := saved != nil && h.BeatMilli <= saved.Head.BeatMilli
	return beforeStateFile || h.Withdrawn()
}

// recognises is [Resumer.Recognises], for a writer of our lineage.
func (r *Runner) recognises(ctx context.Context, h *record.Head) (sameInput, present bool) {
	source, ok := r.Source.(Resumer)
	if !ok {
		return true, true
	}
	// A server that hangs uses all the time that it is given.
	ctx, cancel := context.WithTimeout(ctx, r.host.Timeout)
	defer cancel()
	s, _ := r.host.Cache.Pages(ctx, h, func(kind record.Kind) bool { return kind == record.Notes })
	if len(s.Pages) == 0 {
		return true, false
	}
	return source.Recognises(s.Notes())
}

// fetch returns what memcached has of a dead writer. The time of a page that is gone is lost.
func (r *Runner) fetch(ctx context.Context, h *record.Head, now time.Time) *history.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, 2*r.host.Timeout)
	defer cancel()
	s, lacking := r.host.Cache.Pages(ctx, h, record.Kind.Published)
	for _, id := range lacking {
		if id.Kind.Windowed() {
			s = s.WithLoss(min(id.Range().To, now.Unix()))
		}
	}
	return s
}

// withdrawSuperseded takes them out of the fleet once we have published, so that some writer
// answers for their input at every moment. Until then they are missing where they overlap with us.
func (r *Runner) withdrawSuperseded(ctx context.Context) {
	if len(r.search.superseded) == 0 || r.Publisher.Up() == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.host.Timeout)
	defer cancel()
	withdrawn := func(h *record.Head) bool { return r.host.Cache.Withdraw(ctx, h) == nil }
	r.search.superseded = slices.DeleteFunc(r.search.superseded, withdrawn)
}
