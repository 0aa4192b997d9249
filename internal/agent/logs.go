package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/statefile"
)

// notes is what the state file keeps of the logs, beside their pages.
type notes struct {
	follow.Saved
	// Misread is set if the positions are past lines that the format did not fit.
	Misread bool `json:"misread,omitempty"`
}

// logs is the agent as a writer. With no logs it publishes only a head.
type logs struct {
	*Agent
	ledger    *history.History
	follower  *follow.Follower
	counters  []*logcount.Counter
	oldest    int64 // second that a window covers
	earliest  int64 // second that anything was counted in
	committed int64 // second
	health    atomic.Pointer[LogHealth]
}

// LogHealth is the state of the logs after the last read.
type LogHealth struct {
	FilesOpen, FilesUnreadable            int
	LinesRead, LinesRejected, UnreadBytes int64
	SeriesFolded                          int64
	series                                int
}

func newLogs(a *Agent, head record.Head) *logs {
	if len(a.cfg.Logs) > 0 {
		head.Counters = logcount.Counters
	}
	l := &logs{Agent: a, ledger: history.New(head, a.cfg.Windows, a.cfg.MaxSeries), earliest: record.Never}
	l.health.Store(new(LogHealth))
	var sources []follow.Source
	for _, log := range a.cfg.Logs {
		counter := log.Kind.NewCounter(l.add, a.log)
		l.counters = append(l.counters, counter)
		sources = append(sources, follow.Source{Patterns: log.Patterns, Kind: log.Kind, Counter: counter})
	}
	l.follower = follow.New(string(a.cfg.Prefix), sources, a.log)
	return l
}

func (l *logs) add(key series.Key, class series.Class, second, n int64) {
	if l.earliest = min(l.earliest, second); second >= l.oldest {
		l.ledger.Add(key, class, second, n)
	}
}

// resume decides where reading begins.
func (l *logs) resume(ctx context.Context, contents statefile.Contents, now time.Time) {
	if len(l.counters) == 0 {
		return
	}
	head, start := &l.ledger.Head, l.cfg.Windows.Start(now)
	head.Began, head.Through = now.Unix(), now.Unix()
	var saved notes
	part, resumed := contents.Parts[statefile.Logs]
	if resumed {
		l.ledger.Resume(part.Snapshot)
		if err := json.Unmarshal(part.Notes, &saved); err != nil || l.overtaken {
			l.log.Warn("positions", fmt.Errorf("state file %s: its positions are out of date: reading from the logs' ends", l.cfg.StateFile))
			saved, head.LostBefore = notes{}, now.Unix()
		} else if saved.Misread {
			head.LostBefore = now.Unix()
		}
	}
	// A cloned machine has the logs of the one that it was cloned from.
	cloned := contents.Owner.Host != "" && contents.Owner.Host != l.cfg.Hostname
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Memcached.Timeout)
	defer cancel()
	readBack := !resumed && !cloned && !l.cache.Knows(ctx, l.cfg.Hostname, start)
	if readBack {
		head.Through = start - 1
	}
	l.follower.Resume(saved.Saved, readBack, now)
}

// step reads, commits and publishes. It reports whether there is more to read.
func (l *logs) step(now time.Time, last bool) (more bool) {
	head := &l.ledger.Head
	l.oldest = l.cfg.Windows.Start(now)
	status := l.follower.Poll(now, l.oldest)
	health := LogHealth{FilesOpen: status.Open, FilesUnreadable: status.Unreadable, UnreadBytes: status.UnreadBytes}
	misread := false
	for _, c := range l.counters {
		health.LinesRead, health.LinesRejected = health.LinesRead+c.Accepted+c.Rejected, health.LinesRejected+c.Rejected
		if c.Misreads(now.Unix()) {
			status.Through, misread = 0, true
		}
	}
	// A writer that has read nothing yet must not seem to cover the moments before it began.
	if l.publisher.Latest() == nil && status.Through == 0 && head.Through >= now.Unix()-1 {
		head.Through = l.oldest - 1
	}
	if head.Through = max(head.Through, status.Through); status.Lost {
		head.LostBefore = now.Unix()
	}
	head.Began, l.earliest = min(head.Began, max(l.earliest, l.oldest)), record.Never
	head.Keys, head.Reporting, head.Stopped = l.keys.lines(), l.reporter.active.Load(), last

	snapshot := l.ledger.Seal(now)
	due := status.Moved || status.Lost || last || now.Unix()/idleCommitSeconds != l.committed/idleCommitSeconds
	if due && l.state != nil && len(l.counters) > 0 {
		text, _ := json.Marshal(notes{l.follower.Save(), misread}) // plain values cannot fail
		l.commit(statefile.Logs, statefile.Part{Snapshot: snapshot, Notes: text})
		l.committed = now.Unix()
	}
	l.publisher.Offer(snapshot)
	health.SeriesFolded, health.series = l.ledger.Folded, l.ledger.Series()
	l.health.Store(&health)
	return status.More
}
