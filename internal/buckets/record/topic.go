package record

import (
	"slices"
	"strconv"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// Topic is something that not every writer counts.
type Topic struct {
	Kind            Kind
	Counter, Detail string
}

// Sizes is the topic of a log's counter bytes.
var Sizes = Topic{Counter: "bytes"}

// A topic's Detail starts with one of these, or is the name of what is ranked.
const (
	tagsLead      = "by"
	thresholdLead = "within "
	routesLead    = "routes "
)

// Routing returns the topic of a list of routes, given its checksum. Under another
// list, the same request may have had another route.
func Routing(checksum uint32) Topic {
	return Topic{Detail: routesLead + strconv.FormatUint(uint64(checksum), 16)}
}

// IsRouting reports whether the topic is one of [Routing].
func (t Topic) IsRouting() bool { return strings.HasPrefix(t.Detail, routesLead) }

// ByTags returns the topic of a split by the names of a key's tags.
func (t Topic) ByTags(key series.Key) Topic {
	t.Detail = tagsLead
	for name := range key.Tags {
		t.Detail += "\t" + name
	}
	return t
}

// Tags is the reverse of ByTags. It returns nil for any other topic.
func (t Topic) Tags() []string {
	names, ok := strings.CutPrefix(t.Detail, tagsLead+"\t")
	if !ok {
		return nil
	}
	return strings.Split(names, "\t")
}

// SplitsBy reports whether the topic is a split by tags that include some names.
func (t Topic) SplitsBy(names []string) bool {
	tags := t.Tags()
	isLacking := func(name string) bool { return !slices.Contains(tags, name) }
	return tags != nil && !slices.ContainsFunc(names, isLacking)
}

// Within returns the topic of a latency threshold.
func (t Topic) Within(nanos int64) Topic {
	t.Detail = thresholdLead + strconv.FormatInt(nanos, 10)
	return t
}

// Threshold is the reverse of Within.
func (t Topic) Threshold() (nanos int64, ok bool) {
	text, ok := strings.CutPrefix(t.Detail, thresholdLead)
	if !ok {
		return 0, false
	}
	nanos, err := strconv.ParseInt(text, 10, 64)
	return nanos, err == nil
}

// Ability is a topic that a writer counts.
type Ability struct {
	Topic
	// Since is the second from which all of the writer's counts have had it.
	Since int64
	// Active is set once any have.
	Active bool
	// Assumed is set if the writer did not list the topic, and only its pages can show
	// that it had it. Such an ability is not stored.
	Assumed bool
}
