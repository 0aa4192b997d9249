package statefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
)

// format is the version of the file's layout.
const format = 1

// Section is a part of the file that is committed by itself.
type Section string

// These two sections are buckets at the top of the file. Any other is a bucket inside
// meta, where earlier releases do not look: they take an unknown one at the top for damage.
const (
	Logs Section = "logs"
	Keys Section = "keys"

	sourceLead = "source "
)

// SectionOf returns the section of a writer, or "" for one that always begins anew.
func SectionOf(origin record.Origin, source string) Section {
	switch {
	case origin == record.Log:
		return Logs
	case source != "":
		return Section(sourceLead + source)
	default:
		return ""
	}
}

// The names in the file.
var (
	metaBucket = []byte("meta")
	formatKey  = []byte("format")
	hostKey    = []byte("host")
	prefixKey  = []byte("prefix")

	pagesBucket = []byte("pages")
	headKey     = []byte("head")
)

func pageKey(id record.PageID) []byte { return id.AppendName(nil) }

// notesKey names the parts notes, notes.1, notes.2 and so on.
func notesKey(part int) []byte {
	if part == 0 {
		return []byte("notes")
	}
	return []byte("notes." + strconv.Itoa(part))
}

// reset empties the file, and gives it to an owner.
func reset(tx *bolt.Tx, owner Owner) error {
	for _, name := range [][]byte{[]byte(Logs), []byte(Keys), metaBucket} {
		err := tx.DeleteBucket(name)
		if err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
			return err
		}
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	return errors.Join(
		meta.Put(formatKey, seal([]byte{format})),
		meta.Put(hostKey, seal([]byte(owner.Host))),
		meta.Put(prefixKey, seal([]byte(owner.Prefix))),
	)
}

func load(tx *bolt.Tx) (Contents, error) {
	firstName, _ := tx.Cursor().First()
	if firstName == nil {
		return Contents{}, nil
	}
	meta := tx.Bucket(metaBucket)
	owner, err := loadOwner(meta)
	if err != nil {
		return Contents{}, err
	}
	c := Contents{Owner: owner, Parts: map[Section]Part{}}
	if err := c.loadLogsAndKeys(tx); err != nil {
		return Contents{}, err
	}
	if err := c.loadSources(meta); err != nil {
		return Contents{}, err
	}
	return c, nil
}

func loadOwner(meta *bolt.Bucket) (Owner, error) {
	if meta == nil {
		return Owner{}, ErrDamaged
	}
	version := unseal(meta.Get(formatKey))
	host := unseal(meta.Get(hostKey))
	prefix := unseal(meta.Get(prefixKey))
	switch {
	case len(version) == 1 && version[0] > format:
		return Owner{}, errNewer
	case len(version) != 1 || host == nil || prefix == nil:
		return Owner{}, ErrDamaged
	}
	return Owner{Host: string(host), Prefix: string(prefix)}, nil
}

// loadLogsAndKeys refuses any other name, or a flipped bit would drop a section without a word.
func (c *Contents) loadLogsAndKeys(tx *bolt.Tx) error {
	return tx.ForEach(func(name []byte, bucket *bolt.Bucket) (err error) {
		section := Section(name)
		switch {
		case section == Logs || section == Keys:
			c.Parts[section], err = loadPart(bucket)
			return err
		case bytes.Equal(name, metaBucket):
			return nil
		default:
			return ErrDamaged
		}
	})
}

// loadSources checks each section's name against its head, for the same reason.
func (c *Contents) loadSources(meta *bolt.Bucket) error {
	return meta.ForEachBucket(func(name []byte) error {
		part, err := loadPart(meta.Bucket(name))
		if err != nil {
			return err
		}
		if string(name) != sourceLead+part.Snapshot.Head.Source {
			return ErrDamaged
		}
		c.Parts[Section(name)] = part
		return nil
	})
}

func loadPart(bucket *bolt.Bucket) (Part, error) {
	if bucket == nil {
		return Part{}, ErrDamaged
	}
	snapshot, err := loadSnapshot(bucket)
	if err != nil {
		return Part{}, err
	}
	notes, err := loadNotes(bucket)
	return Part{Snapshot: snapshot, Notes: notes}, err
}

func loadSnapshot(bucket *bolt.Bucket) (*history.Snapshot, error) {
	s := new(history.Snapshot)
	pages := bucket.Bucket(pagesBucket)
	if pages == nil || s.Head.Decode(bucket.Get(headKey)) != nil {
		return nil, ErrDamaged
	}
	for _, ref := range s.Head.Pages {
		page, err := record.DecodePage(pages.Get(pageKey(ref.ID)))
		if err != nil || page.ID != ref.ID || page.Version != ref.Version {
			return nil, ErrDamaged
		}
		page.Detach()
		s.Pages = append(s.Pages, page)
	}
	return s, nil
}

// loadNotes wants a part for each key that is not the head or the pages, and at least one.
func loadNotes(bucket *bolt.Bucket) ([][]byte, error) {
	keys := 0
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
		keys++
	}
	notes := make([][]byte, max(1, keys-2))
	for i := range notes {
		notes[i] = unseal(bucket.Get(notesKey(i)))
		if notes[i] == nil {
			return nil, ErrDamaged
		}
	}
	return notes, nil
}

// store replaces a section that holds old, and writes only what has changed.
func store(tx *bolt.Tx, section Section, old, next Part) error {
	create := tx.CreateBucketIfNotExists
	if strings.HasPrefix(string(section), sourceLead) {
		create = tx.Bucket(metaBucket).CreateBucketIfNotExists
	}
	bucket, err := create([]byte(section))
	if err != nil {
		return err
	}
	pages, err := bucket.CreateBucketIfNotExists(pagesBucket)
	if err != nil {
		return err
	}
	return errors.Join(
		storePages(pages, old.Snapshot, next.Snapshot),
		storeNotes(bucket, old.Notes, next.Notes),
		bucket.Put(headKey, next.Snapshot.Head.Encode()),
	)
}

func storePages(bucket *bolt.Bucket, old, next *history.Snapshot) (err error) {
	stored := map[record.PageID]*record.Page{}
	if old != nil {
		for _, page := range old.Pages {
			stored[page.ID] = page
		}
	}
	for _, page := range next.Pages {
		if stored[page.ID] != page {
			err = errors.Join(err, bucket.Put(pageKey(page.ID), page.Encode()))
		}
		delete(stored, page.ID)
	}
	for id := range stored {
		err = errors.Join(err, bucket.Delete(pageKey(id)))
	}
	return err
}

func storeNotes(bucket *bolt.Bucket, old, next [][]byte) (err error) {
	if len(next) == 0 {
		next = [][]byte{nil}
	}
	for i, text := range next {
		if i >= len(old) || !bytes.Equal(old[i], text) {
			err = errors.Join(err, bucket.Put(notesKey(i), seal(text)))
		}
	}
	for i := len(next); i < len(old); i++ {
		err = errors.Join(err, bucket.Delete(notesKey(i)))
	}
	return err
}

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
