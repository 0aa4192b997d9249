package record

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

const (
	// MaxBytes limits a record, and leaves room under memcached's item limit of 1 MiB.
	MaxBytes = 900_000

	// marker starts the name of every record, and of no counter.
	marker         = "tc~"
	maxPrefixBytes = 128
)

var (
	// ErrDamaged means that a record is cut off, changed or not one of ours.
	ErrDamaged = errors.New("record is damaged")
	// ErrNewer means that a record was written in a later format.
	ErrNewer = errors.New("record has a newer format: upgrade trailcount here")
)

// WriterID tells writers apart. It is random.
type WriterID uint64

func (id WriterID) String() string { return strconv.FormatUint(uint64(id), 16) }

// Origin is the way in which a writer's counts came in. Its number is stored.
type Origin uint8

// The origins. An agent with no logs has None, and writes only a head. Release 0.2.0
// takes any further one for Key, and so would leave its writers out with no mark.
const (
	None Origin = iota
	Log
	App
	Key
)

var originNames = [...]string{None: "none", Log: "log", App: "app", Key: "key"}

// Known reports whether this release can tell what a writer of the origin counts.
func (o Origin) Known() bool { return int(o) < len(originNames) }

func (o Origin) String() string {
	if !o.Known() {
		return series.Unknown
	}
	return originNames[o]
}

// Prefix starts the keys of a fleet's records.
type Prefix string

// Validate checks the option prefix.
func (p Prefix) Validate() error {
	text := string(p)
	if !series.IsClean(text) || len(text) > maxPrefixBytes || strings.Contains(text, " ") || IsOurs(text) {
		return fmt.Errorf("prefix: %.140q must be 1 to %d bytes with no space, backslash, control character or %q",
			p, maxPrefixBytes, "_"+marker)
	}
	return nil
}

// RosterName returns the name, in the prefix's bucket, of a shard of the roster.
func RosterName(shard int) string { return marker + "r" + strconv.Itoa(shard) }

// HeadName returns the name of a writer's head.
func HeadName(writer WriterID) string { return marker + "h" + writer.String() }

// PageName returns the name of a writer's page.
func PageName(writer WriterID, id PageID) string {
	name := make([]byte, 0, 64)
	name = append(name, marker+"p"...)
	name = strconv.AppendUint(name, uint64(writer), 16)
	name = append(name, '.')
	return string(id.AppendName(name))
}

// AppendName appends width.start.part and, unless it is Counts, .kind.
func (id PageID) AppendName(name []byte) []byte {
	name = strconv.AppendInt(name, id.Width, 10)
	name = append(name, '.')
	name = strconv.AppendInt(name, id.Start, 10)
	name = append(name, '.')
	name = strconv.AppendInt(name, int64(id.Part), 10)
	if id.Kind != Counts {
		name = append(name, '.')
		name = strconv.AppendInt(name, int64(id.Kind), 10)
	}
	return name
}

// NudgeName returns the name of the key by which the reporter tells a writer that
// some of its pages are gone.
func NudgeName(writer WriterID) string { return marker + "w" + writer.String() }

// NonceName is the name of the random value that tells one server from another.
const NonceName = marker + "n"

// IsOurs reports whether a key belongs to a record, under any prefix.
func IsOurs(key string) bool { return strings.Contains(key, "_"+marker) }
