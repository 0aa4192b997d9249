package beat

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const ms = time.Millisecond

// runTimes starts a loop 300 ms into a second and stops it 3.5 s into that second.
// It returns when each run began. The job is told how many have gone before it.
func runTimes(t *testing.T, job func(run int) (more bool)) []time.Duration {
	var times []time.Duration
	synctest.Test(t, func(*testing.T) {
		origin := time.Now()
		time.Sleep(300 * ms)
		loop := Start(func(_ context.Context, now time.Time) bool {
			times = append(times, now.Sub(origin))
			return job(len(times) - 1)
		})
		time.Sleep(3200 * ms)
		loop.Stop()
	})
	return times
}

func TestJobRunsAtOnceAndThenAtTheStartOfEachSecond(t *testing.T) {
	got := runTimes(t, func(int) bool {
		time.Sleep(100 * ms)
		return false
	})
	require.Equal(t, []time.Duration{300 * ms, 1000 * ms, 2000 * ms, 3000 * ms}, got)
}

func TestSlowJobIsFollowedAtOnceAndSecondsAreNotMadeUp(t *testing.T) {
	got := runTimes(t, func(run int) bool {
		if run == 0 {
			time.Sleep(2200 * ms)
		}
		return false
	})
	require.Equal(t, []time.Duration{300 * ms, 2500 * ms, 3000 * ms}, got)
}

func TestJobWithMoreToDoRunsAgainAtOnce(t *testing.T) {
	got := runTimes(t, func(run int) bool { return run < 2 })
	require.Equal(t, []time.Duration{300 * ms, 300 * ms, 300 * ms, 1000 * ms, 2000 * ms, 3000 * ms}, got)
}

func TestAwaitWaitsForARunWithNothingMoreToDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin := time.Now()
		loop := Start(func(_ context.Context, now time.Time) bool {
			time.Sleep(400 * ms)
			return now.Sub(origin) == time.Second
		})
		defer loop.Stop()

		loop.Await(t.Context(), origin.Unix()+1)
		require.Equal(t, 1800*ms, time.Since(origin))
		loop.Await(t.Context(), origin.Unix())
		require.Equal(t, 1800*ms, time.Since(origin), "an earlier second is not waited for")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		loop.Await(ctx, origin.Unix()+60)
		require.Equal(t, 2800*ms, time.Since(origin), "the context ends the wait")
	})
}

func TestStopCancelsTheJobAndWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finished := 0
		Start(func(ctx context.Context, _ time.Time) bool {
			<-ctx.Done()
			time.Sleep(100 * ms)
			finished++
			return true
		}).Stop()
		require.Equal(t, 1, finished)
	})
}

func TestHalfLeavesHalfOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		time.Sleep(time.Second)
		half, cancelHalf := Half(whole)
		defer cancelHalf()
		deadline, _ := half.Deadline()
		require.Equal(t, 2*time.Second, time.Until(deadline))

		unlimited, cancelUnlimited := Half(t.Context())
		defer cancelUnlimited()
		_, limited := unlimited.Deadline()
		require.False(t, limited)
	})
}

func TestEachDoesAllJobsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		Each(0, func(int) { t.Error("there is no job") })

		origin := time.Now()
		var mu sync.Mutex
		var done []int
		Each(3, func(i int) {
			time.Sleep(time.Duration(i+1) * time.Second)
			mu.Lock()
			defer mu.Unlock()
			done = append(done, i)
		})
		require.Equal(t, []int{0, 1, 2}, done)
		require.Equal(t, 3*time.Second, time.Since(origin))
	})
}
