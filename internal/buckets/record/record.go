// Package record encodes what writers keep in memcached: pages of counts, a
// head that lists them, and the roster that lists the heads.
// docs/architecture.md describes the bytes. Decoding trusts nothing, and takes
// memory in proportion to its input.
package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// format is the version of the encoding of heads and pages. Rosters stay at 1,
// so that any release can at least tell that a writer exists.
const format = 1

const (
	magic         = "tc"
	kindHead      = 'H'
	kindPage      = 'P'
	kindOtherPage = 'Q' // of any Kind but Counts
	kindRoster    = 'R'

	// marker starts the name of every record, and of no counter.
	marker         = "tc~"
	maxPrefixBytes = 128
)

var (
	// ErrDamaged means that a record is cut off, changed or not one of ours.
	ErrDamaged = errors.New("record is damaged")
	// ErrNewer means that a record was written in a later format.
	ErrNewer = errors.New("record has a newer format: upgrade trailcount here")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// WriterID tells writers apart. It is random.
type WriterID uint64

func (id WriterID) String() string { return strconv.FormatUint(uint64(id), 16) }

// Origin is the way in which a writer's counts came in.
type Origin uint8

// The origins. An agent with no logs has None, and writes only a head.
const (
	None Origin = iota
	Log
	App
	Key
)

func (o Origin) String() string { return [...]string{"none", "log", "app", "key"}[min(o, Key)] }

// Prefix starts the keys of a fleet's records.
type Prefix string

// Validate checks the option prefix.
func (p Prefix) Validate() error {
	if !series.IsClean(string(p)) || len(p) > maxPrefixBytes || strings.Contains(string(p), " ") || IsOurs(string(p)) {
		return fmt.Errorf("prefix: %.140q must be 1 to %d bytes with no space, backslash, control character or %q", p, maxPrefixBytes, "_"+marker)
	}
	return nil
}

// RosterName returns the name, in the prefix's bucket, of a shard of the roster.
func RosterName(shard int) string { return marker + "r" + strconv.Itoa(shard) }

// HeadName returns the name of a writer's head.
func HeadName(writer WriterID) string { return marker + "h" + writer.String() }

// PageName returns the name of a writer's page.
func PageName(writer WriterID, id PageID) string {
	name := strconv.AppendUint(append(make([]byte, 0, 64), marker+"p"...), uint64(writer), 16)
	return string(id.AppendName(append(name, '.')))
}

// AppendName appends width.start.part and, unless it is Counts, .kind.
func (id PageID) AppendName(name []byte) []byte {
	name = append(strconv.AppendInt(name, id.Width, 10), '.')
	name = append(strconv.AppendInt(name, id.Start, 10), '.')
	if name = strconv.AppendInt(name, int64(id.Part), 10); id.Kind != Counts {
		name = strconv.AppendInt(append(name, '.'), int64(id.Kind), 10)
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

// encoder builds a record.
type encoder []byte

func newEncoder(kind, version byte, size int) encoder {
	return append(append(make(encoder, 0, size), magic...), kind, version)
}

func (e *encoder) id(id WriterID) { *e = binary.BigEndian.AppendUint64(*e, uint64(id)) }
func (e *encoder) int(n int64)    { *e = binary.AppendVarint(*e, n) }
func (e *encoder) count(n int)    { *e = binary.AppendUvarint(*e, uint64(n)) }

func (e *encoder) text(s string) {
	e.count(len(s))
	*e = append(*e, s...)
}

func (e encoder) finish() []byte {
	return binary.BigEndian.AppendUint32(e, crc32.Checksum(e, castagnoli))
}

// decoder reads a record. After a failure it returns zeros, so that callers
// check once, with finish.
type decoder struct {
	rest []byte
	err  error
}

func newDecoder(raw []byte, kind byte) decoder {
	end := len(raw) - crc32.Size
	switch {
	case end < 4 || string(raw[:2]) != magic || raw[2] != kind:
		return decoder{err: ErrDamaged}
	case raw[3] > format:
		return decoder{err: ErrNewer}
	case raw[3] != format || crc32.Checksum(raw[:end], castagnoli) != binary.BigEndian.Uint32(raw[end:]):
		return decoder{err: ErrDamaged}
	}
	return decoder{rest: raw[4:end]}
}

func (d *decoder) require(ok bool) {
	if !ok && d.err == nil {
		d.rest, d.err = nil, ErrDamaged
	}
}

func (d *decoder) bytes(n int) []byte {
	d.require(n <= len(d.rest))
	if d.err != nil {
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) id() WriterID {
	if b := d.bytes(8); len(b) == 8 {
		return WriterID(binary.BigEndian.Uint64(b))
	}
	return 0
}

func (d *decoder) uint() uint64 {
	if len(d.rest) > 0 && d.rest[0] < 0x80 { // most of a head's numbers
		n := d.rest[0]
		d.rest = d.rest[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.require(false)
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) int() int64 {
	n := d.uint()
	return int64(n>>1) ^ -int64(n&1)
}

// second reads a time that is safe to do arithmetic on.
func (d *decoder) second() int64 {
	n := d.int()
	d.require(n >= -Never && n <= Never)
	return n
}

// count reads a number of things, each of at least size bytes, that follow.
func (d *decoder) count(size int) int {
	n := d.uint()
	if n > uint64(len(d.rest)) || int(n)*size > len(d.rest) {
		d.require(false)
		return 0
	}
	return int(n)
}

func (d *decoder) text() string { return string(d.bytes(d.count(1))) }

func (d *decoder) name() string {
	name := d.text()
	d.require(series.IsClean(name))
	return name
}

func (d *decoder) finish() error {
	d.require(len(d.rest) == 0)
	return d.err
}
