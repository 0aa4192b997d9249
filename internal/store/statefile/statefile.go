package statefile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/trailcount/trailcount/internal/buckets/history"
)

// lockTimeout is how long Open waits for an agent that is just ending.
const lockTimeout = 300 * time.Millisecond

var (
	// ErrDamaged means that the file cannot be trusted.
	ErrDamaged = errors.New("it is damaged")
	// ErrInUse means that another agent has the file open.
	ErrInUse = errors.New("another agent has it open")
	errNewer = errors.New("it was written by a later release")
)

// Owner is the agent that a file belongs to.
type Owner struct{ Host, Prefix string }

// Part is what a section holds: counts, and notes on how far they go.
type Part struct {
	Snapshot *history.Snapshot
	// Notes are in parts of any size. A section that has been read has at least one.
	Notes [][]byte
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
	db     *bolt.DB // nil once it has been closed or set aside
	stored map[Section]Part
}

// Open opens or creates a file, and returns what it held. Another owner's parts
// are dropped. A damaged file is set aside, so that a second Open starts afresh.
func Open(path string, owner Owner) (*File, Contents, error) {
	f := &File{path: path, stored: map[Section]Part{}}
	var contents Contents
	err := guard(func() (err error) {
		contents, err = f.openAs(owner)
		return err
	})
	if err != nil {
		err = f.fail(err)
		f.Close()
		return nil, Contents{}, err
	}
	maps.Copy(f.stored, contents.Parts)
	shed(f.db)
	return f, contents, nil
}

func (f *File) openAs(owner Owner) (contents Contents, err error) {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return Contents{}, err
	}
	f.db, err = open(f.path, &bolt.Options{Timeout: lockTimeout})
	if err != nil {
		return Contents{}, err
	}
	giveToFolderOwner(f.path)
	err = f.db.Update(func(tx *bolt.Tx) (err error) {
		contents, err = load(tx)
		if err != nil || contents.Owner == owner {
			return err
		}
		contents.Parts = nil
		return reset(tx, owner)
	})
	return contents, err
}

// Read returns what a file holds, and changes nothing.
func Read(path string) (Contents, error) {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return Contents{}, err
	}
	var contents Contents
	err = guard(func() error {
		db, err := open(path, &bolt.Options{ReadOnly: true, Timeout: time.Millisecond})
		if err != nil {
			return err
		}
		defer db.Close()
		return db.View(func(tx *bolt.Tx) (err error) {
			contents, err = load(tx)
			return err
		})
	})
	return contents, err
}

func open(path string, options *bolt.Options) (*bolt.DB, error) {
	db, err := bolt.Open(path, 0o600, options)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrInUse
	case isFromSystem(err):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	if err := verify(path, db.Info().PageSize); err != nil {
		_ = db.Close() // nothing was written
		return nil, err
	}
	return db, nil
}

// isFromSystem reports whether an error is about reaching a file, and not about what it holds.
func isFromSystem(err error) bool {
	var pathErr *fs.PathError
	var errno syscall.Errno
	return errors.As(err, &pathErr) || errors.As(err, &errno)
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

// Commit replaces a section in one transaction, which writes only the pages and notes that changed.
func (f *File) Commit(section Section, p Part) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.db == nil {
		return nil
	}
	err := guard(func() error {
		return f.db.Update(func(tx *bolt.Tx) error { return store(tx, section, f.stored[section], p) })
	})
	if err != nil {
		return f.fail(err)
	}
	p.Notes = slices.Clone(p.Notes) // the caller may reuse its list
	f.stored[section] = p
	shed(f.db)
	return nil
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
