package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/inquiry"
	"github.com/trailcount/trailcount/internal/store/keyledger"
)

var (
	// ErrBadQuestion means that a question cannot be read, or has a name that the fleet does not.
	ErrBadQuestion = errors.New("bad question")
	// ErrNotKept means that a question is about a time that the fleet no longer keeps.
	ErrNotKept = errors.New("too far back")
)

// Question has the words of the command trailcount show. The zero value asks about
// everything in the shortest window.
type Question struct {
	// Window need not be among the reader's, but the writers must keep enough for it.
	Window time.Duration
	// Where has conditions such as "zone=b" or "route!=/health". One name twice with =
	// means either, and all else must hold together.
	Where []string
	// By has the names to split by: "host", "status", labels and tags.
	By []string
	// At is when the window ends. The zero time is the present.
	At time.Time
	// Compare asks the same that long before, for [Answer.Before].
	Compare time.Duration
	// Require has conditions such as "error_ratio<0.01" or "p99<300ms", for [Answer.Checks].
	Require []string
}

func (q Question) parse() (question.Question, error) {
	words := map[string][]string{"where": q.Where, "by": q.By, "require": q.Require}
	if q.Window != 0 {
		words["window"] = []string{q.Window.String()}
	}
	if q.Compare != 0 {
		words["compare"] = []string{q.Compare.String()}
	}
	var parsed question.Question
	if !q.At.IsZero() {
		parsed.At = question.Instant(q.At)
	}
	err := parsed.SetAll(words)
	return parsed, err
}

// Ask answers a question. Beside those of ctx, its errors wrap [ErrBadQuestion], [ErrNotKept],
// [ErrNoAnswer] or [ErrKeysUnread]. Only with the last does it return an answer too.
func (r *Reader) Ask(ctx context.Context, q Question) (Answer, error) {
	answer, err := r.ask(ctx, q)
	var notKept *question.NotKeptError
	switch {
	case question.IsBad(err):
		return Answer{}, fmt.Errorf("%w: %w", ErrBadQuestion, err)
	case errors.As(err, &notKept):
		return Answer{}, fmt.Errorf("%w: %w", ErrNotKept, err)
	}
	return answer, err
}

func (r *Reader) ask(ctx context.Context, q Question) (Answer, error) {
	parsed, err := q.parse()
	if err != nil {
		return Answer{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	in, err := r.inquire(ctx, parsed)
	if err != nil {
		return Answer{}, err
	}

	answer, err := r.answerAt(ctx, in, in.End)
	if in.Compare == 0 || !leavesAnswer(err) {
		return answer, err
	}
	before, beforeErr := r.answerAt(ctx, in, in.EndBefore())
	if !leavesAnswer(beforeErr) {
		return Answer{}, beforeErr
	}
	answer.Before = &before
	return answer, errors.Join(err, beforeErr)
}

func leavesAnswer(err error) bool { return err == nil || errors.Is(err, ErrKeysUnread) }

func (r *Reader) inquire(ctx context.Context, q question.Question) (*inquiry.Inquiry, error) {
	now := time.Now()
	if err := r.answerer.Refresh(ctx, now); err != nil {
		return nil, err
	}
	keys, keysErr := r.keys.Totals(ctx, now)
	in, err := inquiry.New(ctx, inquiry.Fleet{
		Prefix:        string(r.link.cache.Prefix),
		Answerer:      r.answerer,
		Windows:       r.link.windows,
		ExpectedHosts: r.expectedHosts,
		KeyTags:       inquiry.TagNames(keys),
	}, q)
	switch {
	case err != nil:
		return nil, err
	case in.Unknown != nil && keysErr != nil: // the name may be a key's tag
		return nil, keysErr
	}
	return in, in.Unknown
}

// answerAt answers for the window that ends at a second.
func (r *Reader) answerAt(ctx context.Context, in *inquiry.Inquiry, end int64) (Answer, error) {
	var queries []sums.Query
	for _, origin := range in.Origins() {
		query := in.Query(origin, end)
		if by := in.GroupBy(); len(by) > 0 {
			query.Groupings = []sums.Grouping{{By: by, Counters: in.Counters(origin)}}
		}
		queries = append(queries, query)
	}
	answers, err := r.answerer.Ask(ctx, queries...)
	if err != nil {
		return Answer{}, err
	}
	if err := in.CheckKept(end, answers); err != nil {
		return Answer{}, err
	}

	answer := Answer{End: time.Unix(end, 0), Notes: in.Notes()}
	for i, query := range queries {
		scope := sums.Scope{Prefix: string(r.link.cache.Prefix), Origin: query.Origin, Window: query.Window}
		answer.add(scope, answers[i])
		answer.note(in.Omitted(query, answers[i])...)
		answer.note(in.Partial(answers[i]))
	}
	keys, keysErr := r.keysAt(ctx, in.Window, end)
	answer.note(in.OmittedKeys(keys))
	keys = slices.DeleteFunc(keys, func(total sums.Total) bool { return !in.PassesKey(total.Series) })
	for _, total := range keys {
		answer.Totals = append(answer.Totals, newTotal(total))
	}
	if end == in.End && len(in.Require) > 0 {
		answer.Checks = newChecks(in.Check(answers, keys))
	}
	return answer, keysUnread(keysErr)
}

func (r *Reader) keysAt(ctx context.Context, length window.Length, end int64) ([]sums.Total, error) {
	windows := window.Set{Lengths: []window.Length{length}, Delay: r.link.windows.Delay}
	shared := keyledger.NewShared(r.link.cache, windows, r.link.maxSeries)
	return shared.Totals(ctx, time.Unix(end, 0).Add(windows.Delay))
}
