package follow

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
	"github.com/trailcount/trailcount/internal/testbed"
)

// rig is a web server and a follower in virtual time. Every line has a size of
// its own and the same length, so the sum of sizes shows any loss or repeat.
type rig struct {
	t        *testing.T
	dir      string
	pattern  string
	optional bool
	format   string
	now      time.Time
	server   *os.File
	follower *Follower
	counter  *logcount.Counter
	status   Status
	lost     bool
	warnings []string

	misplaced window.Ranges

	written, counted totals
	bySecond         map[int64]int64
}

type totals struct{ requests, bytes int64 }

func newRig(t *testing.T, pattern string) *rig {
	// Virtual time stays behind the real clock, so that no copy seems older than it is.
	r := &rig{t: t, dir: t.TempDir(), now: time.Now().Add(-time.Hour), bySecond: map[int64]int64{}}
	r.pattern = r.path(pattern)
	r.reopen()
	return r
}

// eachPattern runs a test with a path, and with a pattern that also matches rotated files.
func eachPattern(t *testing.T, test func(r *rig)) {
	for name, pattern := range map[string]string{"path": "access.log", "glob": "access*"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, pattern)
			r.write(5)
			r.start(Saved{}, true)
			test(r)
			r.requireExact()
			require.False(t, r.lost)
		})
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) reopen() {
	file, err := os.OpenFile(r.path("access.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = file.Close() })
	r.server = file
	r.touch()
}

// touch gives the server's file the virtual time.
func (r *rig) touch() {
	require.NoError(r.t, os.Chtimes(fmt.Sprint("/dev/fd/", r.server.Fd()), r.now, r.now))
}

func line(at time.Time, size int64) string {
	return fmt.Sprintf("192.0.2.1 - - [%s] \"GET / HTTP/1.1\" 200 %d \"-\" \"test\"\n", at.UTC().Format("02/Jan/2006:15:04:05 -0700"), size)
}

func (r *rig) next(at time.Time) string {
	r.written.requests++
	size := 1e9 + r.written.requests*r.written.requests%999_999_937
	r.written.bytes += size
	return line(at, size)
}

func (r *rig) write(lines int) {
	var text strings.Builder
	for range lines {
		text.WriteString(r.next(r.now))
	}
	r.raw(text.String())
}

func (r *rig) raw(text string) {
	_, err := r.server.WriteString(text)
	require.NoError(r.t, err)
	r.touch()
}

func (r *rig) shell(command string) { testbed.Run(r.t, "sh", "-ec", "cd "+r.dir+"; "+command) }

// Count makes the rig a sink.
func (r *rig) Count(s *history.Series, _ series.Class, second, n, _ int64) {
	if s.Key == "bytes" {
		r.counted.bytes += n
	} else {
		r.counted.requests += n
		r.bySecond[second] += n
	}
}

func (*rig) Summarize(record.Kind, *history.Series, int64, int64, []byte) {}

func (r *rig) newFollower() *Follower {
	kind, err := logcount.NewKind(logcount.Options{Format: r.format})
	require.NoError(r.t, err)
	log := warn.New(func(message string) { r.warnings = append(r.warnings, message) })
	r.counter = kind.NewCounter(r, log)
	f := New("web", []FileSet{{Patterns: []string{r.pattern}, Optional: r.optional, Kind: kind, Counter: r.counter}}, log)
	r.t.Cleanup(f.Close)
	return f
}

func (r *rig) start(saved Saved, readBack bool) {
	r.follower = r.newFollower()
	r.follower.Resume(saved, readBack, r.now)
	r.poll()
}

func (r *rig) poll() {
	r.now = r.now.Add(time.Second)
	for more := true; more; more = r.status.More {
		r.status = r.follower.Poll(r.now, r.now.Unix()-3600)
		r.lost = r.lost || r.status.LostBefore > 0
		for _, seconds := range r.status.Misplaced {
			r.misplaced = r.misplaced.With(seconds)
		}
	}
}

// restart is kill -9, something done meanwhile, and a start from the last commit.
func (r *rig) restart(meanwhile func()) {
	text, err := json.Marshal(r.follower.Save())
	require.NoError(r.t, err)
	r.follower.Close()
	r.now = r.now.Add(time.Minute)
	meanwhile()
	var saved Saved
	require.NoError(r.t, json.Unmarshal(text, &saved))
	r.start(saved, false)
}

func (r *rig) requireExact() {
	r.t.Helper()
	for range 3 {
		r.poll()
	}
	require.Equal(r.t, r.written, r.counted)
	require.Equal(r.t, r.now.Unix(), r.status.Through)
	require.Zero(r.t, r.status.UnreadBytes)
}

func TestRenameWhileTheServerWritesOn(t *testing.T) {
	eachPattern(t, func(r *rig) {
		r.write(3)
		r.shell("mv access.log access.log.1; touch access.log")
		for range 100 {
			r.write(1)
			r.poll()
		}
		r.restart(func() { r.write(1) })
		r.write(2)
		r.reopen()
		r.write(4)
	})
}

func TestCopyTruncate(t *testing.T) {
	for _, after := range []int{0, 2, 5, 50} { // 5 is as long as what had been read
		eachPattern(t, func(r *rig) {
			r.write(3)
			r.shell("head -c 100 access.log > access.log.1")
			r.poll()
			r.write(2)
			r.shell("cp -p access.log access.log.1; : > access.log")
			r.write(after)
			r.poll()
			r.write(3)
			r.shell("gzip access.log.1; mv access.log.1.gz access.log.2.gz; cp -p access.log access.log.1; : > access.log; gzip access.log.1")
			r.write(after)
		})
	}
}

func TestTruncationWithoutACopy(t *testing.T) {
	eachPattern(t, func(r *rig) {
		r.shell(": > access.log")
		r.write(5)
		r.poll()
		r.shell(": > access.log; truncate -s 3M access.log") // as a writer without O_APPEND leaves it
		r.write(5)
		r.requireExact()
		require.Contains(t, r.warnings[0], "no readable copy")
		require.True(t, r.lost, "a line may have come just before the truncation")
		r.lost = false
	})
}

func TestCopyInAnotherFolderCountsOnce(t *testing.T) {
	r := newRig(t, "**/access*")
	r.write(5)
	r.start(Saved{}, true)
	r.write(3)
	r.shell("mkdir old; cp -p access.log old/access.log.1; : > access.log")
	r.write(2)
	r.requireExact()
}

func TestCuttingOutEarlierLinesRepeatsNone(t *testing.T) {
	for _, edit := range []string{"sed -i 9d access.log", "tail -n 70 access.log > tmp; cat tmp > access.log"} {
		eachPattern(t, func(r *rig) {
			r.write(50)
			r.poll()
			r.now = r.now.Add(10 * time.Minute)
			r.write(30)
			r.poll()
			r.write(2)
			r.shell(edit)
			r.reopen()
			r.write(2)
		})
	}
}

func TestDeletedFileIsReadToItsEnd(t *testing.T) {
	eachPattern(t, func(r *rig) {
		r.write(3)
		r.shell("rm access.log")
		r.write(3)
		r.poll()
		r.raw(strings.TrimSuffix(r.next(r.now), "\n"))
		r.reopen()
		r.write(1)
		r.poll()
		r.now = r.now.Add(time.Minute)
		r.requireExact()
		require.Equal(t, 1, r.status.Open)
	})
}

func TestRewrittenFileGoesOn(t *testing.T) {
	eachPattern(t, func(r *rig) {
		r.shell("cp access.log tmp; mv tmp access.log")
		r.reopen()
		r.write(2)
	})
}

func TestRotationsWhileDown(t *testing.T) {
	eachPattern(t, func(r *rig) {
		r.restart(func() {
			for _, name := range []string{"access.log.3", "access.log.2", "access.log.1"} {
				r.write(3000)
				r.shell("mv access.log " + name)
				r.reopen()
			}
			r.shell("gzip access.log.3 access.log.2")
			r.write(2)
		})
	})
}

func TestRotationsOfANameThatEndsInADigit(t *testing.T) {
	r := newRig(t, "log2")
	r.write(1)
	r.shell("mv access.log log2")
	r.start(Saved{}, true)
	r.restart(func() {
		for _, name := range []string{"log2.2", "log2.1"} {
			r.write(2)
			r.reopen()
			r.shell("mv log2 " + name + "; mv access.log log2")
		}
	})
	r.requireExact()
}

func TestNewPatternGoesOnFromTheOneItReplaces(t *testing.T) {
	for _, first := range []string{"acess.log", "access.log"} {
		r := newRig(t, first)
		r.write(3)
		r.start(Saved{}, true)
		r.restart(func() {
			r.write(4)
			r.shell("mv access.log access.log.1")
			r.reopen()
			r.write(5)
			r.pattern = r.path("*.log")
		})
		r.requireExact()
	}
}

func TestLossWhileDownIsOwnedUpTo(t *testing.T) {
	r := newRig(t, "access.log")
	r.write(1)
	r.start(Saved{}, true)
	r.restart(func() { r.shell(": > access.log") })
	r.requireExact()
	require.True(t, r.lost)
}

func TestHalfWrittenAndLongLines(t *testing.T) {
	eachPattern(t, func(r *rig) {
		whole := r.next(r.now)
		r.raw(whole[:len(whole)-16]) // inside the size
		r.poll()
		r.restart(func() {})
		r.raw(whole[len(whole)-16:])
		r.raw(strings.Replace(r.next(r.now), "test", strings.Repeat("x", logformat.MaxLineBytes-100), 1))
		r.raw(strings.Repeat("x", 3*logformat.MaxLineBytes))
		r.poll()
		r.raw(line(r.now, 1) + "\n\r\n")
		r.write(1)
		r.poll()
		require.EqualValues(t, 1, r.counter.Rejected)
		require.Contains(t, r.warnings[0], "longer than 1 MiB")
	})
}

func TestAbsentLogHoldsThroughUntilItAppears(t *testing.T) {
	r := newRig(t, "access.log")
	r.shell("rm access.log")
	r.start(Saved{}, true)
	require.Equal(t, Status{Unreadable: 1}, r.status)
	require.Contains(t, r.warnings[0], r.pattern)
	r.reopen()
	r.write(3)
	r.requireExact()
}

func TestFilesWithTheSameLinesBothCount(t *testing.T) {
	r := newRig(t, "*.log")
	r.write(3)
	r.shell("cp access.log access2.log; cp access.log access-8080.log; ln -s access.log link.log")
	r.start(Saved{}, true)
	require.EqualValues(t, 9, r.counted.requests)
}

func TestWhenALineCounts(t *testing.T) {
	r := newRig(t, "access.log")
	r.start(Saved{}, true)
	drained := r.now.Unix()
	r.raw(r.next(r.now.Add(-20 * time.Minute)))
	r.restart(func() { r.raw(r.next(r.now.Add(-30*time.Second)) + r.next(r.now.Add(time.Hour))) })
	require.Equal(t, map[int64]int64{drained: 1, drained + 30: 1, drained + 61: 1}, r.bySecond)
}

func TestFirstStartReadsBackWithoutScanning(t *testing.T) {
	r := newRig(t, "access.log")
	r.raw(line(r.now.Add(-48*time.Hour), 1))
	r.shell("truncate -s 10G access.log")
	r.raw("\n" + strings.Repeat(line(r.now.Add(-2*time.Hour), 1), 100_000) + line(r.now.AddDate(9, 0, 0), 0))
	r.raw(strings.Repeat(line(r.now.Add(-2*time.Hour), 1), 100_000))
	for ago := 59 * time.Minute; ago > 0; ago -= 100 * time.Millisecond {
		r.raw(r.next(r.now.Add(-ago)))
	}
	r.start(Saved{}, true)
	var inWindow int64
	for second, n := range r.bySecond {
		if second >= r.now.Unix()-3600 {
			inWindow += n
		}
	}
	require.Equal(t, r.written.requests, inWindow)
	require.Less(t, r.counter.Accepted-inWindow, int64(20_000))
}

func TestLaterStartWithoutAPositionBeginsAtTheEnd(t *testing.T) {
	for _, pattern := range []string{"access.log", "access*"} {
		r := newRig(t, pattern)
		r.write(3)
		r.shell("mv access.log access.log.1")
		r.reopen()
		r.write(3)
		r.written = totals{}
		r.start(Saved{}, false)
		r.written.requests, r.counted.requests = 6, 6 // so that no line repeats
		r.write(2)
		r.shell("gzip access.log.1; mv access.log.1.gz access.log.2.gz; mv access.log access.log.1")
		r.reopen()
		r.requireExact()
	}
}

func TestSecondFollowerWaits(t *testing.T) {
	r := newRig(t, "access.log")
	r.start(Saved{}, true)
	r.pattern = r.path("*.log")
	second := r.newFollower()
	require.True(t, second.Waiting())
	r.follower.Close()
	require.False(t, second.Waiting())
}

func TestUnrotated(t *testing.T) {
	for name, want := range map[string]string{
		"access.log.1": "access.log", "access.log.12.gz": "access.log", "access.log-20250310.gz": "access.log",
		"access_log.2025-03-10": "access_log", "access.1.log": "access.log", "0.log.20250310-120000": "0.log",
		"access-2025-03-10T12-00-00.000.log.gz": "access.log",
		"access-8080.log":                       "access-8080.log", "web1.log": "web1.log", "192.0.2.1": "192.0.2.1",
	} {
		require.Equal(t, "/logs/"+want, unrotated("/logs/"+name))
	}
}

// Real logrotate, in each of its styles, among random writes, polls and restarts.
func TestRandomRotation(t *testing.T) {
	styles := []string{"create", "nocreate", "create\ncompress", "create\ncompress\ndelaycompress", "copytruncate", "copytruncate\ncompress"}
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			eachPattern(t, func(r *rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				conf := testbed.WriteFile(t, r.dir, "rotate.conf", fmt.Sprintf("%s {\nrotate 99\n%s\n}\n", r.path("access.log"), styles[int(seed)%len(styles)]))
				serve := func() {
					for range random.IntN(3) {
						r.write(random.IntN(4) * random.IntN(20))
						if random.IntN(3) == 0 {
							testbed.Run(r.t, "logrotate", "-f", "-s", r.path("rotate.state"), conf)
							r.reopen()
						}
					}
				}
				for range 20 {
					if random.IntN(4) == 0 {
						r.restart(serve)
					} else {
						serve()
						r.poll()
					}
				}
			})
		})
	}
}
