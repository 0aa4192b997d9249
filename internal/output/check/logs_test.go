package check

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/testbed"
)

const line = `192.0.2.7 - - [10/Mar/2025:12:00:00 +0000] "GET / HTTP/1.1" 200 512 "-" "curl"`

func checkLog(t *testing.T, text string) (Report, string) {
	kind, err := logcount.NewKind(logcount.Options{})
	require.NoError(t, err)
	var out strings.Builder
	r := Report{Out: &out}
	r.log(accesslog.Log{Patterns: []string{testbed.WriteFile(t, t.TempDir(), "access.log", text)}, Kind: kind}, window.Set{Lengths: []window.Length{60}})
	return r, out.String()
}

func TestALogHasDurationsIfAnyLineDoes(t *testing.T) {
	_, out := checkLog(t, line+"\n")
	require.Contains(t, out, "no duration")
	_, out = checkLog(t, line+" rt=0.250\n"+line+"\n")
	require.NotContains(t, out, "no duration")
}

func TestOnlyWholeLinesAreJudged(t *testing.T) {
	for name, c := range map[string]struct {
		text, want         string
		failures, warnings int
	}{
		"empty":             {"", "no line to try", 0, 1},
		"half written":      {line + "\n" + line[:30], "read 1 of its last 1 lines", 0, 0},
		"CRLF":              {line + "\r\n" + line + "\r\n", "read 2 of its last 2 lines", 0, 0},
		"long ago":          {"junk\n" + strings.Repeat(line+"\n", lastLines), "read 100 of its last 100 lines", 0, 0},
		"cut by the sample": {strings.Repeat("x", lastBytes) + "\n" + line + "\n", "read 1 of its last 1 lines", 0, 0},
		"a stray":           {line + "\njunk\x1b[2J\n", "read 1 of its last 2 lines", 0, 1},
		"all wrong":         {"junk\n", "set format", 1, 0},
	} {
		r, out := checkLog(t, c.text)
		require.Contains(t, out, c.want, name)
		require.NotContains(t, out, "\x1b", name)
		require.Equal(t, []int{c.failures, c.warnings}, []int{r.Failures, r.Warnings}, name)
	}
}
