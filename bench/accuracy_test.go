//go:build bench

package bench

import (
	"bufio"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

func TestAccuracy(t *testing.T) {
	start, perSecond := time.Date(2025, 3, 10, 0, 0, 0, 0, time.UTC), make([]int64, 24*3600)
	log := writeLog(t, func(w *bufio.Writer) {
		for r := range loggen.New(1).Bursty(start, 24*time.Hour, 5) {
			_, _ = w.WriteString(r.Combined())
			perSecond[r.Time.Unix()-start.Unix()] += r.Size
		}
	})
	sum := func(from, to int64) (n float64) {
		for _, size := range perSecond[from:to] {
			n += float64(size)
		}
		return n
	}
	points := testbed.ParsePoints(t, testbed.Run(t, "sh", "-c", binary+" replay --every 10s "+log+" 2>/dev/null"))
	for name, length := range map[string]int64{"1m": 60, "1h": 3600} {
		var mean, worst [3]float64
		counted := points.Where("trailcount", "counter=bytes", "window="+name)[2*length/10:]
		for _, p := range counted {
			at := p.Time().Unix() - start.Unix()
			edge := at / length * length
			truth, previous := sum(at-length, at), sum(edge-length, edge)
			for i, estimate := range []float64{float64(p.Int("sum")), previous, previous*(1-ratio(at-edge, length)) + sum(edge, at)} {
				off := 100 * math.Abs(estimate-truth) / truth
				mean[i], worst[i] = mean[i]+off/float64(len(counted)), max(worst[i], off)
			}
		}
		require.Zero(t, worst[0])
		for i, method := range []string{"trailcount", "the last whole fixed window", "the two-window estimate"} {
			say("%s, %-28s mean error %5.1f %%, worst %5.1f %%", name, method+":", mean[i], worst[i])
		}
	}
}
