//go:build bench

package bench

import (
	"bufio"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// Both make their default report, as JSON so that the totals can be read.
func TestReportSpeed(t *testing.T) {
	const lines = 500_000
	var total int64
	log := writeLog(t, func(w *bufio.Writer) {
		for requests, i := loggen.New(1), 0; i < lines; i++ {
			r := requests.At(time.Unix(1741564800+int64(i)*86400/lines, 0))
			_, _ = w.WriteString(r.Combined()) // Flush reports it
			total += r.Size
		}
	})
	took := func(requests, bytes, name string, args ...string) time.Duration {
		p := testbed.Start(t, exec.Command(testbed.Tool(t, name), args...))
		p.AwaitExit()
		require.Equal(t, []int64{lines, total}, []int64{number(p.Log.String(), requests), number(p.Log.String(), bytes)}, name)
		return cpu(p)
	}
	var ours, theirs []time.Duration
	for range 3 {
		ours = append(ours, took(`(?m)^  "requests": (\d+)`, `(?m)^  "bytes": (\d+)`, binary, "report", "--json", log))
		theirs = append(theirs, took(`"valid_requests": ?(\d+)`, `"bandwidth": ?(\d+)`, "goaccess", log, "--no-global-config", "--no-progress", "--log-format=COMBINED", "-o", "json"))
	}
	say("report %.0f lines per CPU-second, GoAccess %.0f: %.1f ×", lines/median(ours).Seconds(), lines/median(theirs).Seconds(), ratio(median(theirs), median(ours)))
}

// The lines span a year, and come through a pipe. Every client has ten of them.
func TestReportMemory(t *testing.T) {
	const lines, clients, perSecond = 100_000_000, 10_000_000, 3
	cmd := exec.Command(binary, "report", "--json", "-")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	p := testbed.Start(t, cmd)

	var total int64
	var line, stamp []byte
	w, requests := bufio.NewWriterSize(stdin, 64<<10), loggen.New(1)
	rests, sizes := make([]string, 100_000), make([]int64, 100_000) // what follows a line's time
	for i := range rests {
		r := requests.At(time.Now())
		_, rests[i], _ = strings.Cut(r.Combined(), "]")
		sizes[i] = r.Size
	}
	for i := range int64(lines) {
		if i%perSecond == 0 {
			stamp = time.Unix(1735689600+i/perSecond, 0).UTC().AppendFormat(stamp[:0], " - - [02/Jan/2006:15:04:05 -0700]")
		}
		line = append(line[:0], "10"...)
		for shift := 16; shift >= 0; shift -= 8 {
			line = strconv.AppendInt(append(line, '.'), i%clients>>shift&0xff, 10)
		}
		line = append(append(line, stamp...), rests[i%int64(len(rests))]...)
		_, _ = w.Write(line) // Flush reports it
		total += sizes[i%int64(len(sizes))]
	}
	require.NoError(t, w.Flush())

	// The peak that the kernel keeps for an ended process includes its parent's memory, so the running one is asked.
	peak := megabytes(p, "VmHWM")
	require.NoError(t, stdin.Close())
	for now := peak; now > 0; now = megabytes(p, "VmHWM") {
		peak = now
		time.Sleep(time.Millisecond)
	}
	p.AwaitExit()
	require.Equal(t, []int64{lines, total}, []int64{number(p.Log.String(), `(?m)^  "requests": (\d+)`), number(p.Log.String(), `(?m)^  "bytes": (\d+)`)})
	say("%d lines of %d clients: %.0f MB resident at most, %.0f lines per CPU-second", lines, clients, peak, lines/cpu(p).Seconds())
}
