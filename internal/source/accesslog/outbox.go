package accesslog

import (
	"slices"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Telegraf does not say when it has delivered a point, so after a restart some periods are emitted again.
// The times run only to the last gather, since a Telegraf that hangs delivers nothing.
const (
	// Those that were emitted in the last repeatFor are.
	repeatFor = 5 * time.Minute
	// So are those that ended in the last outageSeconds, for a restart while the database is down,
	// but at most outagePeriods of them, which is what Telegraf's buffer holds.
	outageSeconds = 65 * 60
	outagePeriods = 4
)

// outbox is the periods as they were last committed, and what gathers have taken of them.
// It is safe for concurrent use.
type outbox struct {
	prefix string

	mu        sync.Mutex
	sequences []sequence
	committed *history.Snapshot
	// next has, by each sequence's Began, the start of its first period that has not been taken.
	next map[int64]int64
	// taken are the gathers whose periods may not have been delivered.
	taken    []taking
	gathered time.Time
	// announced is the last period that was said to be unbilled.
	announced sums.Unbilled
}

// taking is a gather that took the periods of a sequence up to next.
type taking struct {
	at          time.Time
	began, next int64
}

func (o *outbox) fill(sequences []sequence, committed *history.Snapshot) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sequences = slices.Clone(sequences)
	o.committed = committed.Only(func(kind record.Kind) bool { return kind == record.Period })
}

// empty forgets all, for a clock that has been set back.
func (o *outbox) empty() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sequences = nil
	o.taken = nil
	clear(o.next)
}

// deliveredBefore returns a second before which a sequence's periods need not be repeated, or 0.
func (o *outbox) deliveredBefore(s *sequence) int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	gathered := o.gathered.Unix()
	beforeOutage := max(s.startOf(gathered-outageSeconds), s.startOf(gathered)-outagePeriods*s.Length)

	var delivered int64
	o.taken = slices.DeleteFunc(o.taken, func(t taking) bool {
		if t.began != s.Began || o.gathered.Sub(t.at) < repeatFor {
			return false
		}
		delivered = max(delivered, min(t.next, beforeOutage))
		return t.next <= beforeOutage
	})
	return delivered
}

func (o *outbox) take(limit int, now time.Time) sums.Bill {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.gathered = now
	var bill sums.Bill
	for i := range o.sequences {
		o.takeFrom(&o.sequences[i], limit, &bill)
	}
	if open, found := o.firstUnbilled(); found && open != o.announced {
		o.announced = open
		bill.Unbilled = append(bill.Unbilled, open)
	}
	return bill
}

// untaken returns the start of a sequence's first period that has not been taken.
func (o *outbox) untaken(s *sequence) int64 { return max(s.Kept, o.next[s.Began]) }

// takeFrom adds a sequence's periods that are over to a bill, until that has limit totals.
func (o *outbox) takeFrom(s *sequence, limit int, bill *sums.Bill) {
	head := &o.committed.Head
	counted := s.counted()
	end := s.Open
	if head.Retired {
		counted.To = min(counted.To, head.Beat()+1)
		end = counted.To
	}

	first := o.untaken(s)
	start := first
	for ; start < end && len(bill.Totals) < limit; start += s.Length {
		id := record.Period.PageAt(s.Length, start)
		evidence := &coverage.Period{
			Head:     head,
			Span:     id.Range(),
			Counted:  counted,
			Lost:     s.Lost,
			Reopened: slices.Contains(s.Reopened, start),
		}
		bill.Totals = append(bill.Totals, sums.Period(o.prefix, evidence, o.partsOf(id), s.MaxSeries)...)
		bill.Unbilled = append(bill.Unbilled, sums.Unbilled{Prefix: o.prefix, Span: id.Range()})
	}
	if start > first {
		o.next[s.Began] = start
		o.taken = append(o.taken, taking{at: o.gathered, began: s.Began, next: start})
	}
}

// partsOf returns the parts of a period's page.
func (o *outbox) partsOf(id record.PageID) []*record.Page {
	pages := o.committed.Pages
	first, _ := slices.BinarySearchFunc(pages, id, func(p *record.Page, id record.PageID) int {
		return p.ID.Compare(id)
	})
	end := first
	for end < len(pages) && pages[end].ID.First() == id {
		end++
	}
	return pages[first:end]
}

// firstUnbilled returns the period that is the next to be emitted. Should the host die, that is where its bill ends.
func (o *outbox) firstUnbilled() (sums.Unbilled, bool) {
	for i := range o.sequences {
		s := &o.sequences[i]
		if o.committed.Head.Retired || s.Seeking {
			break
		}
		start := o.untaken(s)
		span := window.Range{From: start, To: start + s.Length}
		seconds := min(span.To, s.counted().To) - max(span.From, s.Began)
		if seconds > 0 {
			return sums.Unbilled{Prefix: o.prefix, Span: span, Seconds: seconds}, true
		}
	}
	return sums.Unbilled{}, false
}
