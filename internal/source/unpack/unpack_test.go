package unpack

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var tools = []string{"gzip", "zstd", "pzstd", "xz", "bzip2"}

func pack(t *testing.T, tool, text string) []byte {
	command := exec.Command(tool, "-c")
	command.Stdin = strings.NewReader(text)
	packed, err := command.Output()
	require.NoError(t, err, tool)
	return packed
}

func readAll(packed []byte) (string, error) {
	reader, err := NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", err
	}
	defer reader.Close() //nolint:errcheck // any damage shows in reading
	text, err := io.ReadAll(reader)
	return string(text), err
}

func someLines(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintln(&text, "line", i*i)
	}
	return text.String()
}

func TestReadsWhatTheToolsPack(t *testing.T) {
	for _, tool := range tools {
		for _, text := range []string{"", someLines(30_000)} {
			packed := pack(t, tool, text)
			_, isPacked := formatOf(packed[:magicBytes])
			require.True(t, isPacked, tool)

			got, err := readAll(append(packed, packed...)) // as cat joins two files
			require.NoError(t, err, tool)
			require.Equal(t, text+text, got, tool)
		}
	}
}

func TestAFileThatIsCutShortIsAnError(t *testing.T) {
	for _, tool := range []string{"gzip", "zstd", "xz", "bzip2"} {
		packed := pack(t, tool, someLines(50))
		for length := magicBytes; length < len(packed); length++ {
			_, err := readAll(packed[:length])
			require.Error(t, err, "%s, %d of %d bytes", tool, length, len(packed))
		}
	}
}

func TestTextIsPassedOn(t *testing.T) {
	for _, text := range []string{"", "a", someLines(1000)} {
		got, err := readAll([]byte(text))
		require.NoError(t, err)
		require.Equal(t, text, got)
	}
}

func TestOtherFormatsAreNamed(t *testing.T) {
	_, err := readAll([]byte("\x04\x22\x4d\x18 and so on"))
	require.ErrorIs(t, err, ErrUnsupported)
	require.ErrorContains(t, err, "lz4")
}

func TestSuffixes(t *testing.T) {
	require.Equal(t, "access.log.2", TrimSuffix("access.log.2.zst"))
	require.True(t, HasSuffix("access.log.2.lz4"))
	require.False(t, HasSuffix("access.log.2"))
}
