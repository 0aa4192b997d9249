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
	headerSize  = 16 // of a page: id (8 bytes), kind (2), count (2), further pages (4)
	elementSize = 16
	bucketSize  = 16 // of a bucket's value, before any inline page

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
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
	root, freelist, pages := w.meta()
	if pages <= uint64(size)/w.pageSize {
		w.owned = make([]bool, pages)
	}
	if sound := w.own(0) && w.own(1) && w.tree(w.page(root)) && w.freelist(w.page(freelist)); !sound && w.err == nil {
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

// meta reads the meta page that bbolt uses, which is the later of those whose checksum holds.
func (w *walk) meta() (root, freelist, pages uint64) {
	var latest uint64
	for id := range uint64(2) {
		meta, sum := w.read(id, 1)[headerSize:], fnv.New64a()
		_, _ = sum.Write(meta[:56]) // a hash takes any write
		if tx := order.Uint64(meta[48:]); sum.Sum64() == order.Uint64(meta[56:]) && (pages == 0 || tx > latest) {
			root, freelist, pages, latest = order.Uint64(meta[16:]), order.Uint64(meta[32:]), order.Uint64(meta[40:]), tx
		}
	}
	return root, freelist, pages
}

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
	further := uint64(order.Uint32(page[12:]))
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
	kind, count := order.Uint16(page[8:]), uint64(order.Uint16(page[10:]))
	if count == 0 {
		return kind == leafPage && len(bytes.Trim(page[headerSize:], "\x00")) == 0
	}
	end := headerSize + count*elementSize
	if kind != leafPage && kind != branchPage || end > uint64(len(page)) {
		return false
	}
	for i := range count {
		at := headerSize + i*elementSize
		field := func(n uint64) uint64 { return uint64(order.Uint32(page[at+4*n:])) }
		offset, keySize, valueSize := field(1), field(2), field(3)
		if kind == branchPage {
			offset, keySize, valueSize = field(0), field(1), 0
		}
		start := end
		if end += keySize + valueSize; at+offset != start || keySize == 0 || end > uint64(len(page)) {
			return false
		}
		if kind == branchPage && !w.tree(w.page(order.Uint64(page[at+8:]))) ||
			kind == leafPage && field(0)&1 != 0 && !w.bucket(page[start+keySize:end]) {
			return false
		}
	}
	return true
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
	if page == nil || order.Uint16(page[8:]) != freelistPage {
		return false
	}
	count, ids := uint64(order.Uint16(page[10:])), page[headerSize:]
	if count == 0xFFFF { // the true count comes first
		count, ids = order.Uint64(ids), ids[8:]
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
