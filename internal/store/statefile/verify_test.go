package statefile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
)

// limitHeap ends the tests, rather than the machine, if the heap runs away.
func limitHeap(t *testing.T, limit uint64) {
	go func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for ; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			if metrics.Read(heap); heap[0].Value.Uint64() > limit {
				panic(fmt.Sprintf("%s took over %d bytes", t.Name(), limit))
			}
		}
	}()
}

// pagesInUse returns each page's kind by its offset, as bbolt sees them.
func pagesInUse(t *testing.T, path string) map[int]string {
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	defer db.Close()
	kinds := map[int]string{}
	require.NoError(t, db.View(func(tx *bolt.Tx) error {
		for id := 0; ; id++ {
			page, err := tx.Page(id)
			if page == nil {
				return err
			}
			if page.Type != "free" {
				kinds[id*db.Info().PageSize] = page.Type
				id += page.OverflowCount
			}
		}
	}))
	return kinds
}

// A file that opens must also take a commit, and still be whole after it.
func TestEveryBitOfEveryPageHeader(t *testing.T) {
	limitHeap(t, 500<<20)
	original, part := filled(t, 70)
	good, err := os.ReadFile(original)
	require.NoError(t, err)
	dir, setAside := t.TempDir(), map[string]int{}
	for offset, kind := range pagesInUse(t, original) {
		for bit := range 8 * headerSize {
			where, bad := fmt.Sprintf("bit %d of the %s page at %d", bit, kind, offset), bytes.Clone(good)
			bad[offset+bit/8] ^= 1 << (bit % 8)
			path := filepath.Join(dir, fmt.Sprint(offset, ".", bit))
			require.NoError(t, os.WriteFile(path, bad, 0o600))

			_, verdict := Read(path)
			f, contents, err := Open(path, owner)
			if err != nil {
				require.ErrorIs(t, err, ErrDamaged, where)
				require.ErrorIs(t, verdict, ErrDamaged, where)
				require.NoError(t, os.Remove(path+".damaged"), where)
				setAside[kind]++
				continue
			}
			require.NoError(t, verdict, where)
			requireSame(t, part, contents.Parts[Logs])
			require.NoError(t, f.Commit(Logs, part), where)
			f.Close()
			contents, err = Read(path)
			require.NoError(t, err, where)
			requireSame(t, part, contents.Parts[Logs])
		}
	}
	for _, kind := range []string{"branch", "leaf", "freelist"} {
		require.Greater(t, setAside[kind], 100, kind)
	}
}

// Values of all sizes come and go, so pages split, merge, overflow and go inline.
func TestWhateverBoltWritesIsSound(t *testing.T) {
	for _, pageSize := range []int{4096, 16384} {
		path, random := filepath.Join(t.TempDir(), "state.db"), rand.New(rand.NewPCG(1, 0))
		db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, PageSize: pageSize})
		require.NoError(t, err)
		defer db.Close()
		for round := range 200 {
			require.NoError(t, verify(path, pageSize), "round %d", round)
			require.NoError(t, db.Update(func(tx *bolt.Tx) error {
				name := fmt.Append(nil, random.IntN(3))
				outer, err := tx.CreateBucketIfNotExists(name)
				require.NoError(t, err)
				inner, err := outer.CreateBucketIfNotExists(pagesBucket)
				require.NoError(t, err)
				for range random.IntN(200) {
					if key := fmt.Append(nil, random.IntN(150)); round/40%2 == 0 {
						require.NoError(t, inner.Put(key, bytes.Repeat([]byte{1}, random.IntN(1<<random.IntN(16)))))
					} else {
						require.NoError(t, inner.Delete(key))
					}
				}
				if random.IntN(30) == 0 {
					return tx.DeleteBucket(name)
				}
				return nil
			}))
		}
	}
}

// Whatever is written over a file, verify ends, and bbolt finds no page out of place in one that passes.
func FuzzVerify(f *testing.F) {
	original, _ := filled(f, 70)
	good, err := os.ReadFile(original)
	require.NoError(f, err)
	for page := range uint32(8) {
		f.Add(page*4096+10, []byte{0xFF, 0xFF})
		f.Add(page*4096+24, []byte{byte(page)})
	}
	f.Fuzz(func(t *testing.T, at uint32, damage []byte) {
		bad, path := bytes.Clone(good), filepath.Join(t.TempDir(), "state.db")
		copy(bad[int(at)%len(bad):], damage)
		require.NoError(t, os.WriteFile(path, bad, 0o600))
		if err := verify(path, os.Getpagesize()); err != nil {
			require.ErrorIs(t, err, ErrDamaged)
			return
		}
		db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true})
		require.NoError(t, err)
		defer db.Close()
		require.NoError(t, db.View(func(tx *bolt.Tx) error {
			for err := range tx.Check() {
				require.NotRegexp(t, "out of bounds|multiple references|reachable freed|already freed|invalid type", err.Error())
			}
			return nil
		}))
	})
}
