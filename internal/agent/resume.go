package agent

import (
	"context"
	"errors"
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
	// rivalFor is how long a writer that has our files must go on writing to be taken for another machine's.
	rivalFor = 8 * time.Second
)

// predecessors is what memcached knows of the writers that may have counted our logs.
type predecessors struct {
	// sure have a position in a file that is here. The latest comes first.
	sure []*record.Head
	// last is the last second that any other may have counted in, or 0.
	last int64
}

// resume decides where counting goes on from. It reports false if that is not yet known.
func (a *Agent) resume(ctx context.Context, now time.Time) bool {
	if a.contents == nil {
		a.contents, a.opened = new(a.openState()), now
	}
	if len(a.cfg.Logs) > 0 && !a.resumeLogs(ctx, now) {
		return false
	}
	a.keys.resume(a.contents.Parts[statefile.Keys])
	a.contents = nil
	return true
}

func (a *Agent) resumeLogs(ctx context.Context, now time.Time) bool {
	part, saved := a.contents.Parts[statefile.Logs]
	known := a.findPredecessors(ctx, part.Snapshot, now)
	rival := slices.ContainsFunc(known.sure, func(h *record.Head) bool {
		return fleetcache.Alive(h, now) && (!saved || h.Writer != part.Snapshot.Head.Writer)
	})
	if rival && now.Sub(a.opened) < rivalFor { // or it was killed a moment ago
		a.preceded = max(a.preceded, known.last, known.sure[0].BeatMilli/1000+1) // memcached may lose it meanwhile
		return false
	}
	switch owner := a.contents.Owner; {
	case saved:
		// Whatever was counted since the state file was written is counted again.
		for _, h := range known.sure {
			if h.Writer != part.Snapshot.Head.Writer && !fleetcache.Alive(h, now) {
				a.supersede(h, &part.Snapshot.Head)
			}
		}
		if a.overtaken && len(known.sure) == 0 && len(a.cache.Servers) > 0 {
			a.log.Warn("positions", fmt.Errorf("state file %s: its positions are out of date: reading from the logs' ends", a.cfg.StateFile))
			part.Notes = nil
		}
		a.logs.Resume(part.Snapshot, part.Notes, true, now)
	case rival || owner.Host != "" && owner.Host != a.cfg.Hostname:
		// A cloned machine has the logs of the one that it was cloned from.
		a.logs.SkipToEnds(now)
	case len(known.sure) > 0:
		a.adopt(ctx, known.sure[0], now)
	default:
		a.logs.ReadBack(max(known.last, a.preceded), now)
	}
	return true
}

// findPredecessors leaves out those that wrote no later than a snapshot, which may be nil.
func (a *Agent) findPredecessors(ctx context.Context, since *history.Snapshot, now time.Time) (p predecessors) {
	ctx, cancel := context.WithTimeout(ctx, 4*a.cfg.Memcached.Timeout)
	defer cancel()
	brief, cancel := context.WithTimeout(ctx, a.cfg.Memcached.Timeout)
	defer cancel()
	// If no server answers, and there is a predecessor, it is missing while it overlaps with us.
	heads, unreadable, _ := a.cache.Heads(brief, a.cfg.Hostname)
	p.last = min(unreadable, now.Unix()+1)
	heads = slices.DeleteFunc(heads, func(h *record.Head) bool {
		return h.Origin != record.Log || h.Withdrawn() || since != nil && h.BeatMilli <= since.Head.BeatMilli
	})
	for _, h := range heads[:min(len(heads), maxPredecessors)] {
		patterns, files := true, false
		if s, _ := a.pages(ctx, h, a.cfg.Memcached.Timeout, func(k record.Kind) bool { return k == record.Notes }); len(s.Pages) > 0 {
			patterns, files = a.logs.Recognises(s.Pages[0].Row(0))
		}
		if files {
			p.sure = append(p.sure, h)
		} else if patterns && !h.Retired {
			p.last = max(p.last, h.BeatMilli/1000+1)
		}
	}
	return p
}

// pages has a timeout of its own, since a server that hangs uses all the time that it is given.
func (a *Agent) pages(ctx context.Context, h *record.Head, timeout time.Duration, wanted func(record.Kind) bool) (*history.Snapshot, []record.PageID) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return a.cache.Pages(ctx, h, wanted)
}

// adopt goes on as an earlier writer, from what memcached has in place of a state file.
func (a *Agent) adopt(ctx context.Context, h *record.Head, now time.Time) {
	s, lacking := a.pages(ctx, h, 2*a.cfg.Memcached.Timeout, func(record.Kind) bool { return true })
	for _, id := range lacking {
		s.Head.LostBefore = max(s.Head.LostBefore, min(id.Range().To, now.Unix()))
	}
	var notes []byte
	if pages := s.Of(record.Notes); len(pages) > 0 {
		notes = pages[0].Row(0)
	}
	a.logs.Resume(s, notes, false, now)
}

// supersede notes a writer whose lines we are about to count as our own.
func (a *Agent) supersede(h, own *record.Head) {
	if h.Began < own.Began {
		own.LostBefore = max(own.LostBefore, own.Began)
	}
	a.superseded = append(a.superseded, h)
}

// withdraw takes out the superseded once we have published, so that some writer
// answers for their lines at every moment. Until then they are missing where they overlap with us.
func (a *Agent) withdraw(ctx context.Context) {
	if len(a.superseded) == 0 || a.publisher.Up() == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Memcached.Timeout)
	defer cancel()
	a.superseded = slices.DeleteFunc(a.superseded, func(h *record.Head) bool { return a.cache.Withdraw(ctx, h) == nil })
}

func (a *Agent) openState() (contents statefile.Contents) {
	if len(a.cfg.Logs) == 0 && !a.keys.sampled() {
		return contents
	}
	owner := statefile.Owner{Host: a.cfg.Hostname, Prefix: string(a.cfg.Prefix)}
	var err error
	if a.state, contents, err = statefile.Open(a.cfg.StateFile, owner); errors.Is(err, statefile.ErrDamaged) {
		a.log.Warn("damaged", err)
		a.state, contents, err = statefile.Open(a.cfg.StateFile, owner)
	}
	if err != nil {
		a.log.Warn("state", fmt.Errorf("%w; running without it, so a restart depends on memcached", err))
	} else if was := contents.Owner; was != owner && was != (statefile.Owner{}) {
		a.log.Warn("state", fmt.Errorf("state file %s was that of host %q and prefix %q: starting afresh", a.cfg.StateFile, was.Host, was.Prefix))
	}
	return contents
}

// commit goes on after a failure: a restart then counts the same lines again as
// the same writer, which replaces its pages and doubles nothing.
func (a *Agent) commit(section statefile.Section, part statefile.Part) {
	if a.state == nil {
		return
	}
	if err := a.state.Commit(section, part); err != nil {
		a.log.Warn("state", err)
	}
}
