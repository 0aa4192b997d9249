package logformat

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

var workloads = []struct {
	name, format string
	need         Need
	line         func(loggen.Request) string
}{
	{"auto", "", Need{Duration: true}, loggen.Request.Combined},
	{"pasted", `%h %l %u %t "%r" %>s %b`, Need{Duration: true}, loggen.Request.Combined},
	{"JSON", "json", Need{Duration: true}, loggen.Request.JSON},
	{"pasted, for routes", loggen.TimedFormat, Need{Duration: true, Path: true, Client: true}, loggen.Request.Timed},
	{"labelled, for routes", "", Need{Duration: true, Path: true, Client: true}, loggen.Request.Labelled},
	{"JSON, for routes", "", Need{Duration: true, Path: true, Client: true}, loggen.Request.TimedJSON},
}

func madeUp(line func(loggen.Request) string) (requests []loggen.Request, lines [][]byte) {
	var text []byte
	for generator, i := loggen.New(1), int64(0); i < 1024; i++ {
		r := generator.At(time.Unix(noon+i/500, 0))
		requests, text = append(requests, r), append(text, line(r)...)
	}
	for len(text) > 0 {
		var line []byte
		line, text, _ = bytes.Cut(text, []byte("\n"))
		lines = append(lines, line)
	}
	return requests, lines
}

func TestMadeUpLogsAreReadBack(t *testing.T) {
	for _, w := range workloads {
		p, e := newParser(t, w.format, w.need), new(Entry)
		requests, lines := madeUp(w.line)
		for i, r := range requests {
			require.NoError(t, p.Parse(lines[i], e))
			require.Equal(t, []int64{r.Time.Unix(), r.Size, int64(r.Status)}, []int64{e.Second, e.Size, int64(e.Status)}, w.name)
			if require.Equal(t, !w.need.Path, e.Untimed, w.name); w.need.Path {
				require.Equal(t, []string{r.Path, r.Client, r.Duration.String()}, []string{string(e.Path), string(e.Client), time.Duration(e.Nanos).String()}, w.name)
			}
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			p, e := newParser(b, w.format, w.need), new(Entry)
			_, lines := madeUp(w.line)
			for i := 0; b.Loop(); i++ {
				_ = p.Parse(lines[i%1024], e)
			}
		})
	}
}
