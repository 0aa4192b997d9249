//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

const routeCount = 20

// site makes up the requests of a site with 20 routes, and 100,000 clients of whom a few are busy.
type site struct {
	lines   loggen.Generator
	random  *rand.Rand
	clients *rand.Zipf
}

func newSite(seed uint64) site {
	random := rand.New(rand.NewPCG(seed, 2))
	return site{loggen.New(seed), random, rand.NewZipf(random, 1.1, 10, 100_000)}
}

func (s site) at(t time.Time) loggen.Request {
	r, client := s.lines.At(t), s.clients.Uint64()
	r.Path = fmt.Sprintf("/api/v2/resource-%02d/%d", s.random.IntN(routeCount), s.random.IntN(100_000))
	r.Client = fmt.Sprintf("10.%d.%d.%d", client>>16, client>>8&255, client&255)
	return r
}

func routes() (patterns []string) {
	for i := range routeCount {
		patterns = append(patterns, fmt.Sprintf("/api/v2/resource-%02d/{id}", i))
	}
	return patterns
}

// routeFlags count a site's log by route, with latency.
func routeFlags(more ...string) []string {
	flags := []string{"--log-format", loggen.TimedFormat, "--tags", "route"}
	for _, pattern := range routes() {
		flags = append(flags, "--route", pattern)
	}
	return append(flags, more...)
}
