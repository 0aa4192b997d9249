package series

import (
	"bytes"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNew(t *testing.T) {
	key, err := New("bytes", map[string]string{"vhost": "a\\", "code": "", "ua": "é\x1b[2J\xff\n"})
	require.NoError(t, err)
	require.Equal(t, "bytes", key.Counter())
	require.Equal(t, map[string]string{"vhost": "a%5C", "code": "unknown", "ua": "é%1B[2J%FF%0A"}, maps.Collect(key.Tags))

	for _, name := range []string{"host", "", "_field", "sum_5xx", "a\x00b"} {
		_, err = New("bytes", map[string]string{name: "x"})
		require.ErrorContains(t, err, "tag name")
	}
	_, err = New("", nil)
	require.ErrorContains(t, err, "counter name")
}

func TestEveryByteIsJudgedAtEveryPlace(t *testing.T) {
	for length := 1; length <= 25; length++ {
		for place := range length {
			for b := range 256 {
				text := bytes.Repeat([]byte("~ "), length)[:length]
				text[place] = byte(b)
				if want := b >= ' ' && b <= '~' && b != '\\'; IsClean(text) != want || IsClean(string(text)) != want {
					t.Fatalf("%q: want %v", text, want)
				}
			}
		}
	}
}

func FuzzAnyValueMakesAValidKey(f *testing.F) {
	f.Add("plain")
	f.Add(strings.Repeat("é\\", 100))
	f.Fuzz(func(t *testing.T, value string) {
		key := Key("n").With("tag", value)
		require.True(t, key.Valid())
		require.Equal(t, map[string]string{"tag": Clean(value)}, maps.Collect(key.Tags))
	})
}

func TestTableFoldsPastItsLimit(t *testing.T) {
	table := NewTable[bool](2)
	place := func(counter, tag, value string) Key {
		key, _ := table.Place(Key(counter).With(tag, value), func(Key) bool { return true })
		return key
	}
	a := place("n", "v", "a")
	place("n", "v", "b")
	require.Equal(t, Key("n").With("v", Other), place("n", "v", "c"))
	require.Equal(t, a, place("n", "v", "a"))
	require.Equal(t, Key("m").With("v", "c"), place("m", "v", "c"))
	table.Remove(a)
	require.Equal(t, Key("n").With("v", "c"), place("n", "v", "c"))
	for i := range 1000 {
		place("n", "tag"+strconv.Itoa(i), "x")
	}
	require.Len(t, table.Values, 2+maxFolded+1+1)
}
