// Package keyledger is the history of applications' keys, as an agent keeps it in
// its state file and shares it through memcached.
//
// A history is pages of counts and a [Ledger], which says what each server last
// held and where the counts are in doubt. A [Table] makes totals of one history,
// and [Shared] reads those that reporters have published. Two histories of one
// key tell of the same increments, so one is chosen and they are never added.
package keyledger

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

const (
	// format rises if a field of a ledger changes its meaning, and not for one that may be ignored.
	format = 1
	// maxLedgerBytes limits what a shared ledger may unpack to.
	maxLedgerBytes = 64 << 20
)

// History is one sampler's.
type History struct {
	*history.Snapshot
	*Ledger
}

// Ledger is what is known of the keys beside their counts.
type Ledger struct {
	Notebooks[Reading]
	// Servers are the addresses that are sampled.
	Servers []string `json:"servers"`
	// Tracks are by the names that the books have.
	Tracks map[string]*Track `json:"tracks"`
}

// Notebooks keep what has been read from each server, whatever it is called. A
// server is known by a nonce that is kept on it.
type Notebooks[V any] struct {
	Nonces map[string]string       `json:"nonces"` // by address
	Books  map[string]map[string]V `json:"books"`  // by nonce, then key
}

// NewNotebooks returns empty ones.
func NewNotebooks[V any]() Notebooks[V] {
	return Notebooks[V]{map[string]string{}, map[string]map[string]V{}}
}

// Of returns the book of each distinct server. It is nil if the server never answered.
func (n Notebooks[V]) Of(addresses []string) (books []map[string]V) {
	var seen []string
	for _, address := range addresses {
		if nonce := n.Nonces[address]; nonce == "" || !slices.Contains(seen, nonce) {
			seen, books = append(seen, nonce), append(books, n.Books[nonce])
		}
	}
	return books
}

// Reading is a key's last value on one server. That of a pattern or a template
// has no value: every key that matched at its Second has a track.
type Reading struct {
	Value  uint64 `json:"value"`
	Second int64  `json:"second"`
	// Zero tells a key that holds 0 from one that is absent.
	Zero bool `json:"zero,omitempty"`
	// Under is the nonce that the server had then, if it has had another since.
	Under string `json:"under,omitempty"`
	// Was is the value that the key had when it vanished, and may come back with.
	Was      uint64 `json:"was,omitempty"`
	WasUnder string `json:"was_under,omitempty"`
}

// Track is what is known of a key, a pattern or a template over all servers.
type Track struct {
	// Series has "prefix counter" as its counter. A pattern has none.
	Series series.Key `json:"series,omitempty"`
	// Began is 0 until a server has answered.
	Began int64 `json:"began,omitempty"`
	// Seen is when a key that was found by a search last existed, and 0 for other tracks.
	Seen int64 `json:"seen,omitempty"`
	// Searched is when a template's keys were last looked for, and Due when the next search is overdue.
	Searched int64 `json:"searched,omitempty"`
	Due      int64 `json:"due,omitempty"`
	Doubts
}

// stored is a ledger as JSON.
type stored struct {
	Format int `json:"format"`
	*Ledger
	// Began is what the first release has in place of a format and tracks.
	Began map[string]int64 `json:"began,omitempty"`
}

const totalSuffix = " total"

// New returns an empty ledger.
func New(servers []string) *Ledger {
	return &Ledger{NewNotebooks[Reading](), servers, map[string]*Track{}}
}

// Encode returns the notes for a state file, which the first release can read too.
func (l *Ledger) Encode() []byte {
	s := stored{format, l, map[string]int64{}}
	for name, t := range l.Tracks {
		if string(t.Series) == name {
			s.Began[name+totalSuffix] = t.Began
		}
	}
	text, _ := json.Marshal(s) // maps of plain values cannot fail
	return text
}

// Decode is the reverse of [Ledger.Encode].
func Decode(text []byte) (*Ledger, error) {
	s := stored{Ledger: New(nil)}
	if err := json.Unmarshal(text, &s); s.Format > format {
		return nil, record.ErrNewer
	} else if err != nil {
		return nil, err
	}
	maps.DeleteFunc(s.Tracks, func(_ string, t *Track) bool { return t == nil || t.Series != "" && !t.Series.Valid() })
	for line, began := range s.Began {
		if name := strings.TrimSuffix(line, totalSuffix); s.Tracks != nil && s.Tracks[name] == nil && series.IsClean(name) {
			s.Tracks[name] = &Track{Series: series.Key(name), Began: began}
		}
	}
	return s.Ledger, nil
}

// packers spares a reporter a megabyte of garbage each second.
var packers = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	return w
}}

// Packed returns the snapshot to publish, which has the ledger as its notes. It is
// nil if the ledger does not fit in a page.
func (h History) Packed() *history.Snapshot {
	var packed bytes.Buffer
	w := packers.Get().(*flate.Writer)
	defer packers.Put(w)
	w.Reset(&packed)
	_ = json.NewEncoder(w).Encode(stored{Format: format, Ledger: h.Ledger}) // a buffer takes anything
	_ = w.Close()
	notes := record.NotesPage(h.Head.Writer, h.Head.Version, packed.Bytes())
	if notes == nil {
		return nil
	}
	return history.NewSnapshot(h.Head, append(slices.Clip(h.Pages), notes))
}

func unpack(notes *record.Page) (*Ledger, error) {
	text, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(notes.Row(0))), maxLedgerBytes))
	if err != nil {
		return nil, err
	}
	return Decode(text)
}
