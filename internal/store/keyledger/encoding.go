package keyledger

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

const (
	// format rises if a field of a ledger changes its meaning, and not for one that may be ignored.
	format = 1
	// maxLedgerBytes limits what a shared ledger may unpack to.
	maxLedgerBytes = 64 << 20
	// totalSuffix follows a key's id where release 0.1.0 says when the key began.
	totalSuffix = " total"
)

// stored is a ledger as JSON.
type stored struct {
	Format int `json:"format"`
	*Ledger
	// Began is what release 0.1.0 has in place of a format and entries.
	Began map[string]int64 `json:"began,omitempty"`
}

// Encode returns the notes for a state file, which release 0.1.0 can read too.
func (l *Ledger) Encode() []byte {
	s := stored{Format: format, Ledger: l, Began: map[string]int64{}}
	for id, entry := range l.Entries {
		if string(entry.Series) == id {
			s.Began[id+totalSuffix] = entry.Began
		}
	}
	text, _ := json.Marshal(s) // maps of plain values cannot fail
	return text
}

// Decode is the reverse of [Ledger.Encode].
func Decode(text []byte) (*Ledger, error) {
	s := stored{Ledger: New(nil)}
	err := json.Unmarshal(text, &s)
	if s.Format > format { // whose fields may well have other types
		return nil, record.ErrNewer
	}
	if err != nil {
		return nil, err
	}
	if s.Entries == nil {
		return s.Ledger, nil
	}
	maps.DeleteFunc(s.Entries, func(_ string, entry *Entry) bool { return !entry.valid() })
	for line, began := range s.Began {
		id := strings.TrimSuffix(line, totalSuffix)
		if s.Entries[id] == nil && series.IsClean(id) {
			s.Entries[id] = &Entry{Series: series.Key(id), Began: began}
		}
	}
	return s.Ledger, nil
}

func (e *Entry) valid() bool {
	if e == nil {
		return false
	}
	return e.Series == "" || e.Series.Valid()
}

// Packer compresses ledgers for sharing. It keeps its compressor, which takes a
// megabyte, from one second to the next. The zero value is ready, and it is not
// safe for concurrent use.
type Packer struct {
	compressor *flate.Writer
}

// Pack returns the snapshot to publish. Its notes are the ledger, compressed and
// then cut into as many parts as it takes.
func (p *Packer) Pack(h History) (*history.Snapshot, error) {
	text, _ := json.Marshal(stored{Format: format, Ledger: h.Ledger}) // maps of plain values cannot fail
	if len(text) > maxLedgerBytes {
		return nil, fmt.Errorf("its ledger takes %d MiB, and the limit is %d", len(text)>>20, maxLedgerBytes>>20)
	}
	if p.compressor == nil {
		p.compressor, _ = flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	}
	var packed bytes.Buffer
	p.compressor.Reset(&packed)
	_, _ = p.compressor.Write(text) // a buffer takes anything
	_ = p.compressor.Close()
	parts := slices.Collect(slices.Chunk(packed.Bytes(), record.MaxNotesBytes))
	return h.With(record.NotesPages(h.Head.Writer, h.Head.Version, parts)...), nil
}

// unpack returns the ledger that is in all parts of one version of a history's notes.
func unpack(notes []*record.Page) (*Ledger, error) {
	var packed bytes.Buffer
	for _, part := range notes {
		packed.Write(part.Row(0))
	}
	text, err := io.ReadAll(io.LimitReader(flate.NewReader(&packed), maxLedgerBytes))
	if err != nil {
		return nil, err
	}
	return Decode(text)
}
