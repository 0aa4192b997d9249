package follow

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A server that stamps a request's start, and logs no duration, writes old stamps as long connections end.
func TestReadingBackGetsPastARunOfOldStamps(t *testing.T) {
	for _, c := range []struct{ old, recent, stragglers, after int }{
		{old: 0, recent: 20_000, stragglers: 300, after: 20_000},
		{old: 20_000, recent: 10_000, stragglers: 300, after: 30_000},
		{old: 20_000, recent: 5, stragglers: 1000, after: 20_000},
		{old: 40_000, recent: 5, stragglers: 50_000, after: 100},
		{old: 40_000, recent: 40_000, stragglers: 100_000, after: 100},
	} {
		t.Run(fmt.Sprint(c.old, c.recent, c.stragglers, c.after), func(t *testing.T) {
			r := newRig(t, "access.log")
			r.raw(strings.Repeat(line(r.now.Add(-2*time.Hour), 1e9), c.old))
			r.write(c.recent)
			r.raw(strings.Repeat(line(r.now.Add(-3*time.Hour), 1e9), c.stragglers))
			r.write(c.after)
			written := r.now.Unix()
			r.start(Saved{}, true)
			require.Equal(t, r.written.requests, r.bySecond[written])
		})
	}
}
