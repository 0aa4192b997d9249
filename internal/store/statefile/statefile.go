// Package statefile keeps an agent's counts, and the positions that go with them, in
// a bbolt file. docs/architecture.md describes what is in it.
package statefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
)

// format is the version of the file's layout.
const format = 1

// Section is a part of the file that is committed by itself.
type Section string

// The sections.
const (
	Logs Section = "logs"
	Keys Section = "keys"
)

var (
	// ErrDamaged means that the file cannot be trusted.
	ErrDamaged = errors.New("it is damaged")
	// ErrInUse means that another agent has the file open.
	ErrInUse = errors.New("another agent has it open")
	errNewer = errors.New("it was written by a later release")

	metaBucket, formatKey, hostKey, prefixKey = []byte("meta"), []byte("format"), []byte("host"), []byte("prefix")
	pagesBucket, headKey, notesKey            = []byte("pages"), []byte("head"), []byte("notes")
)

// Owner is the agent that a file belongs to.
type Owner struct{ Host, Prefix string }

// Part is what a section holds: counts, and notes on how far they go.
type Part struct {
	Snapshot *history.Snapshot
	Notes    []byte
}

// Contents is all that a file holds.
type Contents struct {
	Owner Owner
	Parts map[Section]Part
}

// File is safe for concurrent use.
type File struct {
	path string

	mu     sync.Mutex
	db     *bolt.DB // nil once it has been set aside
	stored map[Section]map[record.PageID]*record.Page
}

// Open opens or creates a file, and returns what it held. Another owner's parts
// are dropped. A damaged file is set aside, so that a second Open starts afresh.
func Open(path string, owner Owner) (f *File, c Contents, err error) {
	f = &File{path: path, stored: map[Section]map[record.PageID]*record.Page{}}
	err = guard(func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if f.db, err = open(path, &bolt.Options{Timeout: 300 * time.Millisecond}); err != nil {
			return err
		}
		giveToFolderOwner(path)
		return f.db.Update(func(tx *bolt.Tx) (err error) {
			if c, err = load(tx); err != nil || c.Owner == owner {
				return err
			}
			c.Parts = nil
			return reset(tx, owner)
		})
	})
	if err != nil {
		err = f.fail(err)
		f.Close()
		return nil, Contents{}, err
	}
	for section, part := range c.Parts {
		f.remember(section, part.Snapshot)
	}
	return f, c, nil
}

// Read returns what a file holds, and changes nothing.
func Read(path string) (c Contents, err error) {
	return c, guard(func() error {
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			return err
		}
		db, err := open(path, &bolt.Options{ReadOnly: true, Timeout: time.Millisecond})
		if err != nil {
			return err
		}
		defer db.Close()
		return db.View(func(tx *bolt.Tx) (err error) {
			c, err = load(tx)
			return err
		})
	})
}

func open(path string, options *bolt.Options) (*bolt.DB, error) {
	db, err := bolt.Open(path, 0o600, options)
	var pathErr *fs.PathError
	var errno syscall.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrInUse
	case err != nil && !errors.As(err, &pathErr) && !errors.As(err, &errno):
		return nil, fmt.Errorf("%w (%w)", ErrDamaged, err)
	case err != nil:
		return nil, err
	}
	if err := verify(path, db.Info().PageSize); err != nil {
		_ = db.Close() // nothing was written
		return nil, err
	}
	return db, nil
}

// guard turns the panics by which bbolt reacts to a bad page into an error.
func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = ErrDamaged
		}
	}()
	return use()
}

// fail names the file in an error, and sets a damaged one aside.
func (f *File) fail(err error) error {
	if !errors.Is(err, ErrDamaged) {
		return fmt.Errorf("state file %s: %w", f.path, err)
	}
	f.db = nil // closing it could wait for a lock that the panic left taken
	if renameErr := os.Rename(f.path, f.path+".damaged"); renameErr != nil {
		return fmt.Errorf("state file %s: %s, and cannot be set aside: %w", f.path, err.Error(), renameErr)
	}
	return fmt.Errorf("state file %s: %w, and was set aside as %[1]s.damaged", f.path, err)
}

func reset(tx *bolt.Tx, owner Owner) error {
	for _, section := range []Section{Logs, Keys} {
		if err := tx.DeleteBucket([]byte(section)); err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
			return err
		}
	}
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	return errors.Join(meta.Put(formatKey, seal([]byte{format})), meta.Put(hostKey, seal([]byte(owner.Host))), meta.Put(prefixKey, seal([]byte(owner.Prefix))))
}

func load(tx *bolt.Tx) (c Contents, err error) {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		if name, _ := tx.Cursor().First(); name != nil {
			return c, ErrDamaged
		}
		return c, nil
	}
	version, host, prefix := unseal(meta.Get(formatKey)), unseal(meta.Get(hostKey)), unseal(meta.Get(prefixKey))
	switch {
	case len(version) == 1 && version[0] > format:
		return c, errNewer
	case len(version) != 1 || host == nil || prefix == nil:
		return c, ErrDamaged
	}
	// A bit flipped in a section's name would otherwise drop it without a word.
	if err := tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
		if s := Section(name); s != Logs && s != Keys && !bytes.Equal(name, metaBucket) {
			return ErrDamaged
		}
		return nil
	}); err != nil {
		return c, err
	}
	c = Contents{Owner{string(host), string(prefix)}, map[Section]Part{}}
	for _, section := range []Section{Logs, Keys} {
		if bucket := tx.Bucket([]byte(section)); bucket != nil {
			if c.Parts[section], err = loadPart(bucket); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

func loadPart(bucket *bolt.Bucket) (Part, error) {
	p, pages := Part{new(history.Snapshot), unseal(bucket.Get(notesKey))}, bucket.Bucket(pagesBucket)
	if p.Notes == nil || pages == nil || p.Snapshot.Head.Decode(bucket.Get(headKey)) != nil {
		return p, ErrDamaged
	}
	for _, ref := range p.Snapshot.Head.Pages {
		page, err := record.DecodePage(pages.Get(pageKey(ref.ID)))
		if err != nil || page.ID != ref.ID || page.Version != ref.Version {
			return p, ErrDamaged
		}
		page.Detach()
		p.Snapshot.Pages = append(p.Snapshot.Pages, page)
	}
	return p, nil
}

// Commit replaces a section in one transaction, which writes only the pages that changed.
func (f *File) Commit(section Section, p Part) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.db == nil {
		return nil
	}
	if err := guard(func() error { return f.db.Update(func(tx *bolt.Tx) error { return f.store(tx, section, p) }) }); err != nil {
		return f.fail(err)
	}
	f.remember(section, p.Snapshot)
	return nil
}

func (f *File) store(tx *bolt.Tx, section Section, p Part) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(section))
	if err != nil {
		return err
	}
	pages, err := bucket.CreateBucketIfNotExists(pagesBucket)
	if err != nil {
		return err
	}
	kept := make(map[record.PageID]bool, len(p.Snapshot.Pages))
	for _, page := range p.Snapshot.Pages {
		if kept[page.ID] = true; f.stored[section][page.ID] != page {
			err = errors.Join(err, pages.Put(pageKey(page.ID), page.Encode()))
		}
	}
	for id := range f.stored[section] {
		if !kept[id] {
			err = errors.Join(err, pages.Delete(pageKey(id)))
		}
	}
	return errors.Join(err, bucket.Put(headKey, p.Snapshot.Head.Encode()), bucket.Put(notesKey, seal(p.Notes)))
}

func (f *File) remember(section Section, s *history.Snapshot) {
	shed(f.db)
	f.stored[section] = make(map[record.PageID]*record.Page, len(s.Pages))
	for _, page := range s.Pages {
		f.stored[section][page.ID] = page
	}
}

// Close lets another agent open the file.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.db != nil {
		_ = f.db.Close() // every commit has been synced
		f.db = nil
	}
}

func pageKey(id record.PageID) []byte { return id.AppendName(nil) }

// seal appends a checksum, since bbolt has none on values.
func seal(value []byte) []byte {
	return binary.BigEndian.AppendUint32(bytes.Clone(value), crc32.ChecksumIEEE(value))
}

// unseal returns a copy of a sealed value, or nil if it is damaged.
func unseal(sealed []byte) []byte {
	end := len(sealed) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(sealed[:end]) != binary.BigEndian.Uint32(sealed[end:]) {
		return nil
	}
	return append([]byte{}, sealed[:end]...)
}
