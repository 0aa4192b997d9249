package statefile

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

var owner = Owner{"web-01", "web"}

// filled returns a closed file that has seen some hours of commits, and its last part.
func filled(t testing.TB, minutes int) (string, Part) {
	path, now := filepath.Join(t.TempDir(), "new", "state.db"), time.Unix(1741608000, 0)
	f, contents, err := Open(path, owner)
	require.NoError(t, err)
	defer f.Close()
	require.Empty(t, contents.Parts)
	head := history.FirstHead(record.Log, owner.Host, now)
	windows, err := window.NewSet(nil, 0)
	require.NoError(t, err)
	l, part := history.New(head, windows, 1), Part{Notes: [][]byte{[]byte("positions"), []byte("more positions")}}
	for range minutes {
		now = now.Add(time.Minute)
		l.Add("bytes", 2, now.Unix(), 500)
		part.Snapshot = l.Seal(now)
		require.NoError(t, f.Commit(Logs, part))
	}
	return path, part
}

func requireSame(t *testing.T, want, got Part) {
	t.Helper()
	require.Equal(t, want.Notes, got.Notes)
	require.Equal(t, want.Snapshot.Head.Encode(), got.Snapshot.Head.Encode())
	require.Equal(t, want.Snapshot.Pages, got.Snapshot.Pages)
}

func TestReopenAndOldPagesGo(t *testing.T) {
	path, part := filled(t, 150)
	f, contents, err := Open(path, owner)
	require.NoError(t, err)
	defer f.Close()
	requireSame(t, part, contents.Parts[Logs])
	require.NoError(t, f.db.View(func(tx *bolt.Tx) error {
		require.Equal(t, len(part.Snapshot.Pages), tx.Bucket([]byte(Logs)).Bucket(pagesBucket).Stats().KeyN)
		return nil
	}))
	_, _, err = Open(path, owner)
	require.ErrorIs(t, err, ErrInUse)
}

func TestAnotherOwnersPartsAreDropped(t *testing.T) {
	path, _ := filled(t, 1)
	clone := Owner{"web-02", "web"}
	for _, was := range []Owner{owner, clone} {
		f, contents, err := Open(path, clone)
		require.NoError(t, err)
		f.Close()
		require.Equal(t, was, contents.Owner)
		require.Empty(t, contents.Parts)
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	path, _ := filled(t, 1)
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, seal([]byte{format + 1})) }))
	require.NoError(t, db.Close())
	_, _, err = Open(path, owner)
	require.ErrorIs(t, err, errNewer)
	require.FileExists(t, path)
}

// Whatever is harmed, the file either opens with counts that match its notes or is set aside.
func TestDamage(t *testing.T) {
	path, part := filled(t, 70)
	good, err := os.ReadFile(path)
	require.NoError(t, err)
	random, setAside := rand.New(rand.NewPCG(1, 0)), 0
	for i := range 60 {
		bad := bytes.Clone(good)
		if at := 8192 + random.IntN(len(bad)/2); i%3 == 0 {
			bad = bad[:at-8000]
		} else {
			copy(bad[at&^4095+random.IntN(200):], bytes.Repeat([]byte{byte(i)}, 1+random.IntN(2000)))
		}
		path := filepath.Join(t.TempDir(), "state.db")
		require.NoError(t, os.WriteFile(path, bad, 0o600))
		f, contents, err := Open(path, owner)
		if err != nil {
			require.ErrorIs(t, err, ErrDamaged)
			require.FileExists(t, path+".damaged")
			setAside++
			continue
		}
		f.Close()
		requireSame(t, part, contents.Parts[Logs])
	}
	require.Greater(t, setAside, 10)
}
