package logfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const tooLong = "TOO LONG\n"

// readAll returns a file's blocks one after another, with [tooLong] for each line that is.
func readAll(t *testing.T, content string) (string, error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "access.log")
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	files, err := List([]string{name})
	require.NoError(t, err)
	reader, err := Open(files[0], nil)
	if err != nil {
		return "", err
	}
	defer reader.Close()

	var all bytes.Buffer
	var block Block
	for {
		err := reader.Next(&block)
		if errors.Is(err, io.EOF) {
			return all.String(), nil
		}
		if err != nil {
			return "", err
		}
		require.True(t, all.Len() == 0 || bytes.HasSuffix(all.Bytes(), []byte("\n")), "a line is in two blocks")
		if block.TooLong {
			all.WriteString(tooLong)
		} else {
			all.Write(block.Text)
		}
	}
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return packed.String()
}

func TestBlocksHaveEachLineWholeAndOnce(t *testing.T) {
	lengths := []int{0, 1, 100, blockBytes - 2, blockBytes - 1, blockBytes, longestLine - 1, longestLine, 2 * longestLine}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text, want strings.Builder
		for i := random.IntN(7); i >= 0; i-- {
			line := strings.Repeat(string(rune('a'+i)), lengths[random.IntN(len(lengths))])
			isTooLong := len(line) >= longestLine
			if i > 0 || seed%2 == 0 {
				line += "\n"
			}
			text.WriteString(line)
			if isTooLong {
				line = tooLong
			}
			want.WriteString(line)
		}
		content := text.String()
		if seed%5 == 0 {
			content = gzipped(t, content)
		}
		got, err := readAll(t, content)
		require.NoError(t, err)
		require.Equal(t, want.Len(), len(got), "seed %d", seed)
		require.Zero(t, strings.Compare(want.String(), got), "seed %d", seed)
	}
}

func TestAFileThatCannotBeReadToItsEndIsNamed(t *testing.T) {
	packed := gzipped(t, strings.Repeat("a line\n", 1000))
	for content, want := range map[string]string{
		packed[:len(packed)-4]:    "unexpected EOF",
		packed[:5]:                "cannot unpack",
		"one\rtwo\r":              "CR alone",
		"\x04\x22\x4d\x18 packed": "lz4",
	} {
		_, err := readAll(t, content)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "access.log: ")
	}
}

func TestAWrongNameIsRefusedBeforeAnythingIsRead(t *testing.T) {
	dir := t.TempDir()
	_, err := List([]string{dir})
	require.ErrorContains(t, err, "is a folder")
	_, err = List([]string{filepath.Join(dir, "absent")})
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestProgressStaysOutOfAFile(t *testing.T) {
	status, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	defer status.Close()
	progress := WorkProgress(status, "working")
	progress.Set(1, 2)
	progress.Erase()
	info, err := status.Stat()
	require.NoError(t, err)
	require.Zero(t, info.Size())
}
