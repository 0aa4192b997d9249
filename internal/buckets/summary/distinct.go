package summary

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/axiomhq/hyperloglog"
	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/huff0"
)

const (
	// maxListed is how many values a [Distinct] tells apart exactly. Their hashes take less room than a sketch.
	maxListed = 256
	hashBytes = 8

	// precision gives a sketch 2^13 registers, and so a standard error of 1.15 %.
	precision = 13
	// sketchBytes is the length of the library's encoding: a header, and a byte for each register.
	sketchBytes = 8 + 1<<precision
)

// The first byte of an encoded [Distinct] is its form. Both forms count a value
// by its XXH64 with seed 0. Another hash, precision or layout needs a new form.
const (
	// listForm is followed by the hashes, big-endian and in order.
	listForm = 1
	// sketchForm is followed by a dense sketch in the library's version 2, packed as zstd packs
	// literals: a Huffman table and four streams.
	sketchForm = 2
)

// Distinct counts different values: exactly while they are few, and then with a
// HyperLogLog sketch. The count depends only on the set of values, not on their order,
// nor on how they were shared out among summaries that were merged.
//
// The zero value is empty. It is not safe for concurrent use.
type Distinct struct {
	// listed has the values' hashes while sketch is nil.
	listed  map[uint64]struct{}
	sketch  *hyperloglog.Sketch
	damaged bool
}

// Add counts a value, unless it has been counted.
func (d *Distinct) Add(value []byte) {
	d.AddHash(xxhash.Sum64(value))
}

// AddHash is [Distinct.Add] for the XXH64 of a value.
func (d *Distinct) AddHash(hash uint64) {
	if d.sketch != nil {
		d.sketch.InsertHash(hash)
		return
	}
	if d.listed == nil {
		d.listed = map[uint64]struct{}{}
	}
	d.listed[hash] = struct{}{}
	if len(d.listed) > maxListed {
		d.beginSketch()
	}
}

// beginSketch moves the listed values into a sketch, unless there is one.
func (d *Distinct) beginSketch() {
	if d.sketch != nil {
		return
	}
	// The library's own sparse form is slower to add to, and takes more room than a packed dense one.
	const sparse = false
	d.sketch, _ = hyperloglog.NewSketch(precision, sparse) // the precision is valid
	for hash := range d.listed {
		d.sketch.InsertHash(hash)
	}
	clear(d.listed)
}

// Count returns the number of different values.
func (d *Distinct) Count() int64 {
	if d.sketch == nil {
		return int64(len(d.listed))
	}
	return max(int64(d.sketch.Estimate()), maxListed+1)
}

// Empty reports whether nothing has been added.
func (d *Distinct) Empty() bool { return d.sketch == nil && len(d.listed) == 0 && !d.damaged }

// Damaged reports whether a summary that was merged could not be read, so that the count may be too low.
func (d *Distinct) Damaged() bool { return d.damaged }

// Reset empties the summary.
func (d *Distinct) Reset() {
	clear(d.listed)
	d.sketch = nil
	d.damaged = false
}

// Absorb adds another summary.
func (d *Distinct) Absorb(o *Distinct) {
	for hash := range o.listed {
		d.AddHash(hash)
	}
	if o.sketch != nil {
		d.mergeSketch(o.sketch)
	}
	d.damaged = d.damaged || o.damaged
}

func (d *Distinct) mergeSketch(sketch *hyperloglog.Sketch) {
	d.beginSketch()
	if d.sketch.Merge(sketch) != nil {
		d.damaged = true
	}
}

// AppendTo makes a Distinct a [Summary]. A damaged one has no form, and so damages whatever it is merged into.
func (d *Distinct) AppendTo(to []byte) []byte {
	const noForm = 0
	if d.damaged {
		return append(to, noForm)
	}
	if d.sketch == nil {
		to = append(to, listForm)
		for _, hash := range slices.Sorted(maps.Keys(d.listed)) {
			to = binary.BigEndian.AppendUint64(to, hash)
		}
		return to
	}
	packed, err := packSketch(d.sketch)
	if err != nil {
		return append(to, noForm)
	}
	to = append(to, sketchForm)
	return append(to, packed...)
}

// Merge makes a Distinct a [Summary]. No bytes at all are an empty one.
func (d *Distinct) Merge(encoded []byte) {
	if len(encoded) == 0 {
		return
	}
	form := encoded[0]
	body := encoded[1:]
	switch {
	case form == listForm && len(body)%hashBytes == 0:
		for hash := range slices.Chunk(body, hashBytes) {
			d.AddHash(binary.BigEndian.Uint64(hash))
		}
	case form == sketchForm:
		sketch, err := unpackSketch(body)
		if err != nil {
			d.damaged = true
			return
		}
		d.mergeSketch(sketch)
	default:
		d.damaged = true
	}
}

// huffmanTables spares each sketch the allocation of the coder's tables.
var huffmanTables = sync.Pool{New: func() any {
	return &huff0.Scratch{Reuse: huff0.ReusePolicyNone, MaxDecodedSize: sketchBytes}
}}

// packSketch takes about 3 bits for each register, where the library takes 8.
func packSketch(sketch *hyperloglog.Sketch) ([]byte, error) {
	plain, err := sketch.MarshalBinary()
	if err != nil {
		return nil, err
	}
	tables := huffmanTables.Get().(*huff0.Scratch)
	defer huffmanTables.Put(tables)
	packed, _, err := huff0.Compress4X(plain, tables)
	return slices.Clone(packed), err
}

var errNoSketch = errors.New("it is not a dense sketch of the right precision")

func unpackSketch(packed []byte) (*hyperloglog.Sketch, error) {
	tables := huffmanTables.Get().(*huff0.Scratch)
	defer huffmanTables.Put(tables)
	_, stream, err := huff0.ReadTable(packed, tables)
	if err != nil {
		return nil, err
	}
	plain, err := tables.Decoder().Decompress4X(make([]byte, 0, sketchBytes), stream)
	if err != nil {
		return nil, err
	}
	if len(plain) != sketchBytes {
		return nil, errNoSketch
	}
	sketch := new(hyperloglog.Sketch)
	return sketch, sketch.UnmarshalBinary(plain)
}
