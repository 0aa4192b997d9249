// Package inquiry puts a person's question to a fleet. It checks the question's names and
// times against what the fleet keeps, turns it into queries, says in words what their answers
// leave out, and checks its requirements. It adds nothing up: package sums does.
package inquiry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// The counters that logs and a Go service's handler both have.
const (
	RequestsCounter = "requests"
	BytesCounter    = "bytes"
)

// allKinds are those that a query about everything asks for. Folds are only evidence on the others.
var allKinds = slices.DeleteFunc(record.WindowedKinds(), func(kind record.Kind) bool { return kind == record.Folds })

// Fleet is what a question is put to.
type Fleet struct {
	Prefix string
	// Answerer has been refreshed.
	Answerer      *fleetcache.Answerer
	Windows       window.Set
	ExpectedHosts int
	// KeyTags are the names of the tags of applications' keys, which the answerer does not know.
	KeyTags []string
}

// Inquiry is a question to one fleet. It is good until the fleet's answerer is refreshed.
type Inquiry struct {
	// Question has a Window, and its names are spelled as the fleet spells them.
	question.Question
	Names sums.Names
	// End is the second at which the window ends.
	End int64
	// Unknown is the [*question.Error] about a name that the fleet does not have, or nil.
	Unknown error

	fleet   Fleet
	writers []fleetcache.Status
}

// New finds out what a question's names and time mean in a fleet.
func New(ctx context.Context, fleet Fleet, q question.Question) (*Inquiry, error) {
	q.Window = cmp.Or(q.Window, fleet.Windows.Lengths[0])
	in := &Inquiry{Question: q, End: fleet.Answerer.End(), fleet: fleet, writers: fleet.Answerer.Writers(0)}
	if !q.At.IsNow() {
		now := fleet.Answerer.Now()
		at := q.At.Time(now, q.Location())
		// The answerer may have been refreshed a moment before the question was put.
		if at.After(now.Add(futureSlack)) {
			return nil, question.Errorf("--at %v: that is in the future, for it is now %s",
				q.At, now.In(q.Location()).Format(time.RFC3339))
		}
		in.End = min(in.End, at.Unix())
	}

	names, err := fleet.Answerer.Names(ctx, in.End, slices.Concat(q.Where.Names(), q.By))
	if err != nil {
		return nil, err
	}
	in.Names = names
	in.Question, err = q.Resolve(in.knownNames())
	if err != nil {
		in.Unknown = in.unknownName()
	}
	return in, in.checkOrigins()
}

const futureSlack = 5 * time.Second

func (in *Inquiry) knownNames() []string { return slices.Concat(in.Names.All(), in.fleet.KeyTags) }

// Knows reports whether the fleet has a name.
func (in *Inquiry) Knows(name string) bool { return slices.Contains(in.knownNames(), name) }

func (in *Inquiry) unknownName() error {
	flag, name := in.firstUnknown()
	if len(in.writers) == 0 {
		return question.Errorf("%s %.80s: %s", flag, name, EmptyNote(in.fleet.Prefix))
	}

	tags := slices.Compact(slices.Sorted(slices.Values(slices.Concat(in.Names.AllTags(), in.fleet.KeyTags))))
	others := slices.DeleteFunc(in.Names.All(), func(name string) bool { return slices.Contains(tags, name) })
	aboutTags := "There are no tags"
	if len(tags) > 0 {
		aboutTags = fmt.Sprintf("The tags are only %.1000s", strings.Join(tags, ", "))
	}
	return question.Errorf("%s %.80s: nothing under the prefix %s has that name. %s, and the other names are %.1000s. "+
		"The agents' --tags, --label and --top add more",
		flag, name, in.fleet.Prefix, aboutTags, question.List(others, "and"))
}

// firstUnknown returns the first name that the fleet lacks, and the flag that has it.
func (in *Inquiry) firstUnknown() (flag, name string) {
	for _, name := range in.Where.Names() {
		if !in.Knows(name) {
			return "--where", name
		}
	}
	for _, name := range in.By {
		if !in.Knows(name) {
			return "--by", name
		}
	}
	return "", ""
}

// EmptyNote is what to say of a prefix under which nothing is counted.
func EmptyNote(prefix string) string {
	return "Nothing is counted under the prefix " + prefix + ". " +
		"Is it the one that the agents have, in the same letter case?"
}

func (in *Inquiry) checkOrigins() error {
	origins := []string{record.Log.String(), record.App.String(), record.Key.String()}
	for _, condition := range in.Where.Only(question.Origin) {
		if !slices.Contains(origins, condition.Value) {
			return question.Errorf("--where %.80v: an origin is %s", condition, question.List(origins, "or"))
		}
	}
	return nil
}

// EndBefore returns the second at which the window ends that the question is compared with.
func (in *Inquiry) EndBefore() int64 { return in.End - int64(in.Compare/time.Second) }

// IsPresent reports whether a window that ends at a second is the latest that there is.
func (in *Inquiry) IsPresent(end int64) bool { return end >= in.fleet.Answerer.End() }

// Origins returns those that have writers and pass the filter. If the filter has a name that
// the fleet does not know, there are none.
func (in *Inquiry) Origins() []record.Origin {
	if slices.ContainsFunc(in.Where.Names(), func(name string) bool { return !in.Knows(name) }) {
		return nil
	}
	return slices.DeleteFunc([]record.Origin{record.Log, record.App}, func(origin record.Origin) bool {
		if origin == record.Log && !in.asksAboutTraffic() {
			return true
		}
		return !in.hasWriters(origin) || !in.Where.Allows(question.Origin, origin.String())
	})
}

// asksAboutTraffic reports whether one of the two counters of logs passes the filter.
func (in *Inquiry) asksAboutTraffic() bool {
	return in.Where.Allows(question.Counter, RequestsCounter) || in.Where.Allows(question.Counter, BytesCounter)
}

func (in *Inquiry) hasWriters(origin record.Origin) bool {
	return slices.ContainsFunc(in.writers, func(w fleetcache.Status) bool { return w.Head.Origin == origin })
}

// Query returns the one for an origin's counts and summaries, with no groupings yet.
func (in *Inquiry) Query(origin record.Origin, end int64) sums.Query {
	query := sums.Query{Origin: origin, End: end, Window: in.Window, Kinds: allKinds, Where: in.Where, Names: in.Names}
	query.Names.Tags = in.tagsWithKeys()
	// As for the points, the hosts that are expected are those with logs or, if no window has any, applications.
	if origin == record.Log || len(in.fleet.Answerer.Fleet(record.Log).Writers) == 0 {
		query.ExpectedHosts = in.fleet.ExpectedHosts
	}
	return query
}

// tagsWithKeys adds the keys' tags, under no counter's name, so that a query does not refuse a value meant for one.
func (in *Inquiry) tagsWithKeys() map[record.Origin]map[string][]string {
	tags := map[record.Origin]map[string][]string{record.Key: {"": in.fleet.KeyTags}}
	maps.Copy(tags, in.Names.Tags)
	return tags
}

// Counters returns the names of an origin's counters and timers.
func (in *Inquiry) Counters(origin record.Origin) []string {
	return slices.Sorted(maps.Keys(in.Names.Tags[origin]))
}

// HostFilter returns the conditions on hosts and labels.
func (in *Inquiry) HostFilter() question.Filter {
	return in.Where.Only(append([]string{question.Host}, in.Names.Labels...)...)
}

// Passes reports whether a writer passes the conditions on origins, hosts and labels.
func (in *Inquiry) Passes(w fleetcache.Status) bool {
	if !in.Where.Allows(question.Origin, w.Head.Origin.String()) || !in.Where.Allows(question.Host, w.Host()) {
		return false
	}
	return !slices.ContainsFunc(in.Names.Labels, func(label string) bool {
		return !in.Where.Allows(label, w.Head.Labels.Value(label))
	})
}

// GroupBy returns the names in By that counts can be split by. It leaves out what is only ranked.
func (in *Inquiry) GroupBy() []string {
	return slices.DeleteFunc(slices.Clone(in.By), func(name string) bool {
		onlyOnKeys := !slices.Contains(in.Names.All(), name)
		return onlyOnKeys || in.isOnlySummarized(name)
	})
}

func (in *Inquiry) isOnlySummarized(name string) bool {
	summarized := slices.Contains(in.Names.Ranked, name) || slices.Contains(in.Names.Distinct, name)
	counted := slices.Contains(in.Names.AllTags(), name) || slices.Contains(in.Names.Labels, name)
	return summarized && !counted
}

// Earliest returns the first second at which the window can end, by the answers to [Inquiry.Query].
func (in *Inquiry) Earliest(answers []sums.Answer) (earliest int64, known bool) {
	kept := record.Never
	for _, answer := range answers {
		if answer.Writers > 0 {
			kept = min(kept, answer.Earliest)
			known = true
		}
	}
	began := in.began()
	if began == record.Never {
		return kept, known
	}
	firstCounted := min(began+1, in.fleet.Answerer.Now().Unix())
	if !known {
		return firstCounted, true
	}
	return max(kept, firstCounted), true
}

// began returns the first second that any writer has counted, or record.Never.
func (in *Inquiry) began() int64 {
	began := record.Never
	for _, w := range in.writers {
		if w.Head.Version > 0 && w.Head.Origin != record.None {
			began = min(began, w.Head.Began)
		}
	}
	return began
}

// CheckKept returns a [*question.NotKeptError] if a window in the past ends before what the fleet keeps.
func (in *Inquiry) CheckKept(end int64, answers []sums.Answer) error {
	earliest, known := in.Earliest(answers)
	if in.IsPresent(end) || !known || end >= earliest {
		return nil
	}
	now := in.fleet.Answerer.Now()
	if earliest > now.Unix() {
		return question.Errorf("no host keeps counts for a window of %v: the agents' --windows must reach that far",
			in.Window)
	}
	return &question.NotKeptError{
		Asked:    time.Unix(end, 0).In(in.Location()),
		Earliest: time.Unix(earliest, 0).In(in.Location()),
		Now:      now,
		IsYoung:  earliest <= in.began()+1,
	}
}
