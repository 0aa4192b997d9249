package follow

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// serve writes a line each second, whose stamp is so old.
func (r *rig) serve(seconds int, age time.Duration, watched bool) {
	for range seconds {
		r.raw(r.next(r.now.Add(-age)))
		if watched {
			r.poll()
		} else {
			r.now = r.now.Add(time.Second)
		}
	}
}

func TestABacklogOfLateLinesIsMisplaced(t *testing.T) {
	for name, meanwhile := range map[string]func(r *rig){
		"late from the start of the stop": func(r *rig) { r.serve(25, 2*time.Minute, false) },
		"seemingly on time":               func(r *rig) { r.serve(25, 30*time.Second, false) },
		"in a new file":                   func(r *rig) { r.rotate("access.log.1"); r.serve(25, 30*time.Second, false) },
	} {
		r := newRig(t, "access.log")
		r.start(Saved{}, true)
		r.serve(10, 30*time.Second, true)
		require.Empty(t, r.misplaced, name)

		stopped := r.now.Unix()
		r.restart(func() { meanwhile(r) })
		require.Len(t, r.misplaced, 1, name)
		require.Equal(t, stopped, r.misplaced[0].From, name)
		require.Greater(t, r.misplaced[0].To, r.now.Unix(), name)
		r.requireExact()
	}
}

func TestALateLineOfABacklogCountsWithItsNeighbours(t *testing.T) {
	r := newRig(t, "access.log")
	r.start(Saved{}, true)
	var written int64
	r.restart(func() {
		r.serve(10, 0, false)
		written = r.now.Unix()
		r.write(1)
		r.serve(1, time.Hour, false)
		r.serve(10, 0, false)
	})
	require.EqualValues(t, 2, r.bySecond[written])
	require.Empty(t, r.misplaced)
}

func TestALateLineWithNoNearNeighbourIsMisplaced(t *testing.T) {
	for _, linesAfter := range []int{0, 1} {
		r := newRig(t, "access.log")
		r.start(Saved{}, true)
		r.restart(func() {
			r.serve(1, time.Hour, false)
			r.write(linesAfter)
		})
		require.NotEmpty(t, r.misplaced)
	}
}

func TestABacklogWithNoTimesIsMisplaced(t *testing.T) {
	r := newRig(t, "access.log")
	r.format = "$status $body_bytes_sent"
	r.raw("200 1\n")
	r.start(Saved{}, true)
	r.raw("200 2\n")
	r.poll()
	r.restart(func() {})
	require.Empty(t, r.misplaced)

	r.restart(func() { r.raw("200 4\n") })
	require.NotEmpty(t, r.misplaced)
	require.EqualValues(t, 6, r.counted.bytes)
}

func TestAFirstBacklogWhoseTimesCannotBeReadIsMisplaced(t *testing.T) {
	for _, backlog := range []string{"", "[week 10] 200 1\n"} {
		r := newRig(t, "access.log")
		r.format = "[%{week %U}t] %>s %b"
		r.raw(backlog)
		r.start(Saved{}, true)
		r.raw("[week 10] 200 2\n")
		r.poll()
		require.EqualValues(t, 2, r.counted.bytes)
		require.Equal(t, backlog != "", len(r.misplaced) > 0)
	}
}
