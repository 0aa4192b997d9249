package logcount

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

func TestMisreads(t *testing.T) {
	kind, err := NewKind("", nil)
	require.NoError(t, err)
	c := kind.NewCounter(func(series.Key, series.Class, int64, int64) {}, warn.New(func(string) {}))
	good, junk := loggen.New(1).At(time.Now()).Combined(), strings.Repeat("junk\n", misreadLines)
	for i, step := range []struct {
		second int64
		lines  string
		want   bool
	}{{1, junk, true}, {2, good, false}, {3, junk, false}, {60, "", false}, {61, good, false}, {62, junk, false}, {72, junk, true}, {99, "", true}, {100, good, false}} {
		c.File("access.log").Count([]byte(step.lines), Bounds{Latest: step.second})
		require.Equal(t, step.want, c.Misreads(step.second), i)
	}
}
