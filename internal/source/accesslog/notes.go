package accesslog

import (
	"cmp"
	"encoding/json"
	"errors"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/source/follow"
)

// A format's number rises if a field changes its meaning, and not for one that may be ignored.
const (
	// wholeFormat has everything in one part.
	wholeFormat = 1
	// splitFormat has the patterns and positions in further parts, by a hash of their paths. A part stays
	// the same while its logs are idle, so that what is stored and sent each second follows what changes.
	splitFormat = 2
)

const (
	// Notes with more than maxWholeEntries patterns and positions are split,
	// into parts of about entriesPerPart or fewer.
	maxWholeEntries = 64
	entriesPerPart  = 32
	maxParts        = 4096
	// atLastRead stands for the second LastRead in a position of splitFormat, since that is new each second.
	atLastRead = -1
)

var errPartsLacking = errors.New("some of their parts are lacking")

// notes is what is kept of the logs, beside their pages.
type notes struct {
	// Format is absent from those of release 0.1.0.
	Format int `json:"format"`
	follow.Saved
	// Sockets are the addresses that were listened at.
	Sockets []string   `json:"sockets,omitempty"`
	Periods []sequence `json:"periods,omitempty"`
	Lag     int64      `json:"lag,omitempty"`
	// Misread was set by release 0.1.0 if the positions are past lines that the format did not fit.
	Misread bool `json:"misread,omitempty"`

	// In splitFormat, Parts is how many parts follow the first, and LastRead is the latest second of any position.
	Parts    int   `json:"parts,omitempty"`
	LastRead int64 `json:"last_read,omitempty"`
}

// Notes makes the logs a [writer.Keeper].
func (s *Source) Notes() [][]byte {
	n := notes{Periods: s.Periods.sequences, Lag: s.lag.seconds}
	for _, in := range s.inputs {
		in.save(&n)
	}
	return n.encode()
}

func (n notes) encode() [][]byte {
	entries := len(n.Patterns) + len(n.Files)
	if entries <= maxWholeEntries {
		n.Format = wholeFormat
		return [][]byte{marshal(n)}
	}

	// Doubling their number moves every entry, but seldom.
	n.Parts = 1
	for n.Parts*entriesPerPart < entries && n.Parts < maxParts {
		n.Parts *= 2
	}
	for _, position := range n.Files {
		n.LastRead = max(n.LastRead, position.Drained)
	}
	parts := n.split()
	n.Format = splitFormat
	n.Saved = follow.Saved{}

	encoded := [][]byte{marshal(n)}
	for _, part := range parts {
		encoded = append(encoded, marshal(part))
	}
	return encoded
}

// split deals the patterns and positions out to the parts.
func (n *notes) split() []follow.Saved {
	parts := make([]follow.Saved, n.Parts)
	for i := range parts {
		parts[i] = follow.Saved{Patterns: map[string]int64{}, Unsearched: map[string]int64{}}
	}
	partOf := func(path string) *follow.Saved {
		return &parts[crc32.ChecksumIEEE([]byte(path))%uint32(len(parts))]
	}
	for pattern, since := range n.Patterns {
		partOf(pattern).Patterns[pattern] = since
	}
	for path, floor := range n.Unsearched {
		partOf(path).Unsearched[path] = floor
	}
	for _, position := range slices.SortedFunc(slices.Values(n.Files), comparePositions) {
		part := partOf(position.Path)
		part.Files = append(part.Files, replaceSecond(position, n.LastRead, atLastRead))
	}
	return parts
}

// comparePositions gives a fixed order, with the latest of each log first.
func comparePositions(a, b follow.Position) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(b.Drained, a.Drained), cmp.Compare(a.Inode, b.Inode))
}

func replaceSecond(position follow.Position, from, to int64) follow.Position {
	if position.Drained == from {
		position.Drained = to
	}
	if position.Current == from {
		position.Current = to
	}
	return position
}

func marshal[T notes | follow.Saved](value T) []byte {
	text, _ := json.Marshal(value) // plain values cannot fail
	return text
}

func decodeNotes(parts [][]byte) (notes, error) {
	if len(parts) == 0 {
		return notes{}, errPartsLacking
	}
	var n notes
	err := json.Unmarshal(parts[0], &n)
	switch {
	case n.Format > splitFormat:
		return notes{}, record.ErrNewer
	case err != nil:
		return notes{}, err
	case n.Format < splitFormat:
		return n, nil
	case n.Parts == 0 || len(parts) != 1+n.Parts:
		return notes{}, errPartsLacking
	}

	n.Saved = follow.Saved{Patterns: map[string]int64{}, Unsearched: map[string]int64{}}
	for _, text := range parts[1:] {
		var part follow.Saved
		if err := json.Unmarshal(text, &part); err != nil {
			return notes{}, err
		}
		maps.Copy(n.Patterns, part.Patterns)
		maps.Copy(n.Unsearched, part.Unsearched)
		for _, position := range part.Files {
			n.Files = append(n.Files, replaceSecond(position, atLastRead, n.LastRead))
		}
	}
	return n, nil
}
