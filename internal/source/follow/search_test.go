//go:build unix

package follow

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

var packers = map[string]string{"gzip": ".gz", "zstd -q --rm": ".zst", "xz": ".xz", "bzip2": ".bz2"}

// rotate renames the log and has the server open a new one.
func (r *rig) rotate(to string) {
	r.shell("mv access.log " + to)
	r.reopen()
}

// put writes a file that was last changed at some time.
func (r *rig) put(name, text string, modified time.Time) {
	require.NoError(r.t, os.Chtimes(testbed.WriteFile(r.t, r.dir, name, text), modified, modified))
}

func TestPackedRotationsAreRead(t *testing.T) {
	for packer := range packers {
		r := newRig(t, "access.log")
		r.write(3000)
		r.rotate("access.log.4")
		r.shell(packer + " access.log.4")
		r.write(3)
		r.start(Saved{}, true)
		r.restart(func() {
			for _, name := range []string{"access.log.3", "access.log.2"} {
				r.write(3000)
				r.rotate(name)
				r.shell(packer + " " + name)
			}
		})
		r.write(2)
		r.rotate("access.log.1")
		r.shell(packer + " access.log.1")
		r.write(2)
		r.requireExact()
		require.False(t, r.lost, packer)
	}
}

func TestANeededRotationThatCannotBeUnpackedIsLost(t *testing.T) {
	spoil := map[string]string{"access.log.1.lz4": `printf '\004"M\030 and so on' > access.log.1.lz4; rm access.log.1`}
	for packer, suffix := range packers {
		spoil["access.log.1"+suffix] = fmt.Sprintf("%s access.log.1; truncate -s -20 access.log.1%s", packer, suffix)
	}
	for name, command := range spoil {
		for _, age := range []time.Duration{time.Minute, 2 * time.Hour} {
			r := newRig(t, "access.log")
			r.write(3000)
			r.rotate("access.log.1")
			r.shell(command)
			require.NoError(t, os.Chtimes(r.path(name), r.now.Add(-age), r.now.Add(-age)))
			r.start(Saved{}, true)

			needed := age < time.Hour
			require.Equal(t, needed, r.lost, name)
			require.Equal(t, needed, strings.Contains(strings.Join(r.warnings, "\n"), name), r.warnings)
		}
	}
}

func TestARotationThatWeHadOpenNeedsNoUnpacking(t *testing.T) {
	eachPattern(t, func(r *rig) {
		r.write(3)
		r.shell(`rm access.log; printf '\004"M\030 and so on' > access.log.1.lz4`)
		r.reopen()
		r.write(3)
	})
}

func TestRotationsWithTheSameHeaderAllCount(t *testing.T) {
	const header = "#Version: 1.0\n"
	r := newRig(t, "access.log")
	r.raw(header)
	r.write(3)
	r.start(Saved{}, true)
	r.restart(func() {
		for _, name := range []string{"access.log.3", "access.log.2", "access.log.1"} {
			r.rotate(name)
			r.raw(header)
			r.write(3)
		}
		r.shell("gzip access.log.3 access.log.2")
	})
	r.requireExact()
	r.restart(func() { r.write(1) })
	r.requireExact()
	require.False(t, r.lost)
}

func TestOldGenerationsAreNotOpened(t *testing.T) {
	r := newRig(t, "access.log")
	r.write(3)
	r.put("access.log.2.gz", "\x1f\x8b is damaged", r.now.Add(-48*time.Hour))
	r.start(Saved{}, true)
	r.write(3)
	r.rotate("access.log.1")
	r.write(3)
	r.poll()
	require.Empty(t, r.follower.searches[r.path("access.log")].examined)
	r.requireExact()
}

// limitOpenFiles lets the process open so many more files, until the function that it returns is called.
func limitOpenFiles(t *testing.T, more int) (lift func()) {
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before))
	var taken []*os.File
	for range more + 1 {
		file, err := os.Open(os.DevNull)
		require.NoError(t, err)
		taken = append(taken, file)
	}
	limited := syscall.Rlimit{Cur: uint64(taken[more].Fd()), Max: before.Max}
	for _, file := range taken {
		require.NoError(t, file.Close())
	}
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limited))
	lift = func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)) }
	t.Cleanup(lift)
	return lift
}

func newRigOfRotatedLogs(t *testing.T, logs int) *rig {
	r := newRig(t, "site*.log")
	for i := range logs {
		r.put(fmt.Sprintf("site%d.log.1", i), r.next(r.now), r.now)
		r.put(fmt.Sprintf("site%d.log", i), r.next(r.now), r.now)
	}
	return r
}

func TestRotationsTakeTurnsWhenDescriptorsAreShort(t *testing.T) {
	const logs = 30
	r := newRigOfRotatedLogs(t, logs)
	limitOpenFiles(t, 2*logs+15)
	r.start(Saved{}, true)
	require.Positive(t, r.status.Unreadable)
	require.Contains(t, r.warnings[0], "LimitNOFILE")
	for r.counted != r.written {
		require.Zero(t, r.status.Through)
		r.poll()
	}
	r.requireExact()
	require.False(t, r.lost)
}

func TestARotationThatWasNotOpenedIsReadAfterARestart(t *testing.T) {
	const logs = 30
	r := newRigOfRotatedLogs(t, logs)
	lift := limitOpenFiles(t, 2*logs+15)
	r.start(Saved{}, true)
	require.Less(t, r.counted.requests, r.written.requests)
	r.restart(lift)
	r.requireExact()
}

func TestRotations(t *testing.T) {
	r := newRig(t, "access.log")
	r.shell("touch access.log.1 access.log.1.gz access.log.2.zst access.3.log access.log.bak access2.log.1")
	rotations, err := Rotations(r.path("access.log"))
	require.NoError(t, err)
	require.ElementsMatch(t, []string{r.path("access.log.1"), r.path("access.log.2.zst"), r.path("access.3.log")}, rotations)
}

func TestARotationThatIsDeletedBeforeItCouldBeOpenedIsLost(t *testing.T) {
	const logs = 30
	r := newRigOfRotatedLogs(t, logs)
	lift := limitOpenFiles(t, 2*logs+15)
	r.start(Saved{}, true)
	lift()
	r.shell("rm site*.log.1")
	r.poll()
	require.Less(t, r.counted.requests, r.written.requests)
	require.True(t, r.lost)
}
