package statefile

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"io"
	"os"
)

// bbolt has no checksum on a page, and believes its header: one wrong bit in the
// length makes it free billions of pages. Its own Check believes them too, and so
// does the scan that NoFreelistSync puts in the freelist's place. So the pages are
// read here first, by version 2 of bbolt's format.
const (
	// A page's header has its id (8 bytes), kind (2), count of elements (2) and number of further pages (4).
	kindAt         = 8
	countAt        = 10
	furtherPagesAt = 12
	headerSize     = 16

	elementSize = 16
	bucketSize  = 16 // of a bucket's value, before any inline page

	// The kinds of page.
	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	// Where the fields of a meta page are, after its header.
	rootAt        = 16
	freelistAt    = 32
	pageCountAt   = 40
	transactionAt = 48
	checksumAt    = 56
)

var order = binary.NativeEndian

// verify returns ErrDamaged unless bbolt can safely read and write a file, which
// it must have open and locked: every page in use lies within the file, holds
// what its header says, and has one owner.
func verify(path string, pageSize int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	w := &walk{file: file, pageSize: uint64(pageSize)}
	m := w.meta()
	if m.pages <= uint64(size)/w.pageSize {
		w.owned = make([]bool, m.pages)
	}
	sound := w.own(0) && w.own(1) && w.tree(w.page(m.root)) && w.freelist(w.page(m.freelist))
	if !sound && w.err == nil {
		return ErrDamaged
	}
	return w.err
}

// walk is one pass over a file. Its methods report whether what they met is sound.
type walk struct {
	file     *os.File
	pageSize uint64
	owned    []bool // by page
	err      error  // from reading
}

func (w *walk) read(id, pages uint64) []byte {
	data := make([]byte, pages*w.pageSize)
	if _, err := w.file.ReadAt(data, int64(id*w.pageSize)); err != nil {
		w.err = err
	}
	return data
}

// meta is what a meta page says of the file.
type meta struct{ root, freelist, pages, transaction uint64 }

// meta reads the meta page that bbolt uses, which is the later of those whose checksum holds.
func (w *walk) meta() (latest meta) {
	for id := range uint64(2) {
		raw := w.read(id, 1)[headerSize:]
		checksum := fnv.New64a()
		_, _ = checksum.Write(raw[:checksumAt]) // a hash takes any write
		if checksum.Sum64() != order.Uint64(raw[checksumAt:]) {
			continue
		}
		m := meta{
			root:        order.Uint64(raw[rootAt:]),
			freelist:    order.Uint64(raw[freelistAt:]),
			pages:       order.Uint64(raw[pageCountAt:]),
			transaction: order.Uint64(raw[transactionAt:]),
		}
		if latest.pages == 0 || m.transaction > latest.transaction {
			latest = m
		}
	}
	return latest
}

// own reports whether a page is in the file and has had no owner so far.
func (w *walk) own(id uint64) bool {
	if id >= uint64(len(w.owned)) || w.owned[id] {
		return false
	}
	w.owned[id] = true
	return true
}

// page returns a page with those that continue it, or nil.
func (w *walk) page(id uint64) []byte {
	if !w.own(id) {
		return nil
	}
	page := w.read(id, 1)
	further := uint64(order.Uint32(page[furtherPagesAt:]))
	for i := range further {
		if !w.own(id + 1 + i) {
			return nil
		}
	}
	if order.Uint64(page) != id {
		return nil
	}
	return append(page, w.read(id+1, further)...)
}

// tree walks a branch or a leaf, and all that is below it. A page's elements are
// followed by their keys and values, in order and without gaps.
func (w *walk) tree(page []byte) bool {
	if len(page) < headerSize {
		return false
	}
	kind := order.Uint16(page[kindAt:])
	count := uint64(order.Uint16(page[countAt:]))
	if count == 0 {
		isBlank := len(bytes.Trim(page[headerSize:], "\x00")) == 0
		return kind == leafPage && isBlank
	}
	next := headerSize + count*elementSize // where the next key must start
	if (kind != leafPage && kind != branchPage) || next > uint64(len(page)) {
		return false
	}
	for i := range count {
		e := readElement(page, kind, headerSize+i*elementSize)
		if e.keyAt != next || e.valueAt == e.keyAt || e.end > uint64(len(page)) {
			return false
		}
		if kind == branchPage && !w.tree(w.page(e.child)) {
			return false
		}
		if e.isBucket && !w.bucket(page[e.valueAt:e.end]) {
			return false
		}
		next = e.end
	}
	return true
}

// element is an entry of a branch, which has a child and no value, or of a leaf.
type element struct {
	keyAt, valueAt, end uint64 // in the page
	child               uint64
	isBucket            bool
}

func readElement(page []byte, kind uint16, at uint64) (e element) {
	word := func(n uint64) uint64 { return uint64(order.Uint32(page[at+4*n:])) }
	if kind == branchPage { // the key's offset, its size, and the child's id
		e.keyAt = at + word(0)
		e.valueAt = e.keyAt + word(1)
		e.end = e.valueAt
		e.child = order.Uint64(page[at+8:])
		return e
	}
	// Flags, the key's offset, its size, and the value's size.
	e.isBucket = word(0)&1 != 0
	e.keyAt = at + word(1)
	e.valueAt = e.keyAt + word(2)
	e.end = e.valueAt + word(3)
	return e
}

// bucket walks a bucket from its value, which names its root page or holds it.
func (w *walk) bucket(value []byte) bool {
	if len(value) < bucketSize {
		return false
	}
	if root := order.Uint64(value); root != 0 {
		return w.tree(w.page(root))
	}
	return w.tree(value[bucketSize:])
}

func (w *walk) freelist(page []byte) bool {
	if page == nil || order.Uint16(page[kindAt:]) != freelistPage {
		return false
	}
	count := uint64(order.Uint16(page[countAt:]))
	ids := page[headerSize:]
	if count == 0xFFFF { // the true count comes first
		count = order.Uint64(ids)
		ids = ids[8:]
	}
	if count > uint64(len(ids)/8) {
		return false
	}
	for i := range count {
		if !w.own(order.Uint64(ids[8*i:])) {
			return false
		}
	}
	return true
}
