package record

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// format is the version of the encoding of heads and pages. Rosters stay at 1,
// so that any release can at least tell that a writer exists.
const format = 1

// A record is the magic, a letter, the format as one byte, a body and a checksum.
const (
	magic           = "tc"
	headLetter      = 'H'
	countsLetter    = 'P'
	otherPageLetter = 'Q' // of any Kind but Counts
	rosterLetter    = 'R'

	letterAt = len(magic)
	formatAt = letterAt + 1
	bodyAt   = formatAt + 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encoder builds a record.
type encoder []byte

func newEncoder(letter, version byte, size int) encoder {
	e := make(encoder, 0, size)
	e = append(e, magic...)
	return append(e, letter, version)
}

func (e *encoder) id(id WriterID) { *e = binary.BigEndian.AppendUint64(*e, uint64(id)) }
func (e *encoder) int(n int64)    { *e = binary.AppendVarint(*e, n) }
func (e *encoder) count(n int)    { *e = binary.AppendUvarint(*e, uint64(n)) }

func (e *encoder) flag(set bool) {
	if set {
		e.count(1)
	} else {
		e.count(0)
	}
}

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

func newDecoder(raw []byte, letter byte) decoder {
	end := len(raw) - crc32.Size
	switch {
	case end < bodyAt || string(raw[:letterAt]) != magic || raw[letterAt] != letter:
		return decoder{err: ErrDamaged}
	case raw[formatAt] > format:
		return decoder{err: ErrNewer}
	case raw[formatAt] != format:
		return decoder{err: ErrDamaged}
	case crc32.Checksum(raw[:end], castagnoli) != binary.BigEndian.Uint32(raw[end:]):
		return decoder{err: ErrDamaged}
	}
	return decoder{rest: raw[bodyAt:end]}
}

func (d *decoder) require(ok bool) {
	if !ok && d.err == nil {
		*d = decoder{err: ErrDamaged}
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
	raw := d.bytes(8)
	if d.err != nil {
		return 0
	}
	return WriterID(binary.BigEndian.Uint64(raw))
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.require(false)
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// int undoes the zigzag of [binary.AppendVarint].
func (d *decoder) int() int64 {
	n := d.uint()
	return int64(n>>1) ^ -int64(n&1)
}

func (d *decoder) flag() bool { return d.uint() != 0 }

// origin and kind keep a number that this release does not know, so that it is taken for no other.
func (d *decoder) origin() Origin { return Origin(min(d.uint(), math.MaxUint8)) }
func (d *decoder) kind() Kind     { return Kind(min(d.uint(), math.MaxUint8)) }

func (d *decoder) part() int32 {
	n := d.int()
	d.require(n >= 0 && n < maxParts)
	return int32(n)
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

// name reads a text that is safe to print.
func (d *decoder) name() string {
	name := d.text()
	d.require(series.IsClean(name))
	return name
}

func (d *decoder) nameOrNothing() string {
	name := d.text()
	d.require(name == "" || series.IsClean(name))
	return name
}

func (d *decoder) finish() error {
	d.require(len(d.rest) == 0)
	return d.err
}
