package statefile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/warn"
)

// testdata/sources1/state.db never changes. It has notes in three parts, and a listener's section with 7 orders.
const listener = "statsd udp://127.0.0.1:8125"

var fixtureOwner = Owner{Host: "web-01", Prefix: "web"}

func openFixture(t *testing.T, path string, owner Owner) (s *Store, warnings *[]string) {
	if _, err := os.Stat(path); err != nil {
		require.NoError(t, os.CopyFS(filepath.Dir(path), os.DirFS("testdata/sources1")))
	}
	warnings = new([]string)
	s = NewStore(path, owner, warn.New(func(text string) { *warnings = append(*warnings, text) }))
	t.Cleanup(s.Close)
	return s, warnings
}

func TestListenersAndNotesInPartsAreRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	s, warnings := openFixture(t, path, fixtureOwner)
	logs := s.Take(Logs)
	require.Equal(t, [][]byte{[]byte("first"), []byte("second"), []byte("third")}, logs.Notes)
	statsd := s.Take(SectionOf(record.App, listener)).Snapshot
	require.Equal(t, listener, statsd.Head.Source)
	orders := make([]int64, 1)
	statsd.Pages[0].Row(0).AddTo(orders)
	require.EqualValues(t, 7, orders[0])
	require.False(t, s.Free() || s.Cloned())

	logs.Notes = [][]byte{[]byte("first"), []byte("other")}
	s.Commit(Logs, logs)
	s.Close()
	require.True(t, s.Free())
	s, _ = openFixture(t, path, fixtureOwner)
	require.Equal(t, logs.Notes, s.Take(Logs).Notes)
	require.Empty(t, *warnings)
}

func TestAnotherHostsFileIsEmptied(t *testing.T) {
	path, clone := filepath.Join(t.TempDir(), "state.db"), Owner{Host: "web-02", Prefix: "web"}
	s, warnings := openFixture(t, path, clone)
	require.Nil(t, s.Take(Logs).Snapshot)
	require.True(t, s.Cloned())
	require.Len(t, *warnings, 1)
	s.Close()
	contents, err := Read(path)
	require.NoError(t, err)
	require.Equal(t, Contents{Owner: clone, Parts: map[Section]Part{}}, contents)
}
