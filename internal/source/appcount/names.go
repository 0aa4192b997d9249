package appcount

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// A writer's head lists every name, and for a timer every threshold too. These keep it inside one item.
const (
	// MaxCounters limits the names of counters.
	MaxCounters = 1000
	// maxTimerTopics leaves room for 250 timers with the default thresholds.
	maxTimerTopics = 1000
	maxNameBytes   = 255
)

var (
	// ErrLongName means that a name cannot be stored. Cutting it would add up different things.
	ErrLongName = fmt.Errorf("its name is over %d bytes", maxNameBytes)
	// ErrNoRoom means that a value could not be counted, and that points say so.
	ErrNoRoom = errors.New("there are too many names or series")
)

// CheckTags checks the names of the tags to keep, and returns them in order.
func CheckTags(tags []string) ([]string, error) {
	tags = slices.Compact(slices.Sorted(slices.Values(tags)))
	if len(tags) > series.MaxTags {
		return nil, fmt.Errorf("%d given, the limit is %d", len(tags), series.MaxTags)
	}
	for _, tag := range tags {
		if err := series.ValidateTagName(tag); err != nil {
			return nil, err
		}
	}
	return tags, nil
}

// name is a counter or a timer.
type name struct {
	text string
	// lastSecond is that of its last value, or record.Never if it is never forgotten.
	lastSecond int64
	carry      carry
}

// names are those of the counters, or those of the timers.
type names struct {
	kind   record.Kind
	limit  int
	byText map[string]*name
	// changed is set until the history has been told of a name that came or went.
	changed bool
}

func newNames(kind record.Kind, limit int) *names {
	return &names{kind: kind, limit: limit, byText: map[string]*name{}, changed: true}
}

// printable returns a name as it is stored.
func printable(raw []byte) (string, error) {
	if len(raw) > maxNameBytes {
		return "", ErrLongName
	}
	text := series.Clean(string(raw))
	// Cleaning writes a byte as three, and cuts what is then too long.
	escapes := strings.Count(text, "%") - strings.Count(string(raw), "%")
	if len(text) < len(raw)+2*escapes {
		return "", ErrLongName
	}
	return text, nil
}

// admit returns a name, which is nil if it is new and there is no room for it.
func (n *names) admit(text string, second int64) (admitted *name, isNew bool) {
	if known := n.byText[text]; known != nil {
		known.lastSecond = max(known.lastSecond, second)
		return known, false
	}
	if len(n.byText) >= n.limit {
		return nil, false
	}
	admitted = &name{text: text, lastSecond: second}
	n.byText[text] = admitted
	n.changed = true
	return admitted, true
}

// forgetIdle drops the names that have had no value since a second.
func (n *names) forgetIdle(since int64) {
	for text, idle := range n.byText {
		if idle.lastSecond < since {
			delete(n.byText, text)
			n.changed = true
		}
	}
}

// Keep gives a counter or, if the kind is record.Latency, a timer its points even while it has no values.
func (buf *Buffer) Keep(kind record.Kind, raw []byte) error {
	text, err := printable(raw)
	if err != nil {
		return err
	}
	buf.mu.Lock()
	defer buf.mu.Unlock()
	table := buf.namesOf(kind)
	if kept, _ := table.admit(text, record.Never); kept == nil {
		return fmt.Errorf("there is room for only %d names", table.limit)
	}
	return nil
}

func (buf *Buffer) namesOf(kind record.Kind) *names {
	if kind == record.Latency {
		return buf.timers
	}
	return buf.counters
}
