package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trailcount/trailcount/internal/testbed"
)

func TestCountsFromBeforeALabelChangedDoNotPassForItsNewValue(t *testing.T) {
	s := newSite(t)
	server := testbed.NewMemcached(t).Addr
	s.past("a")
	s.past("b")
	stable := s.agent("a", server, "--label", "track=stable", "--label", "zone=x")
	changing := s.agent("b", server, "--label", "track=stable", "--label", "zone=x")
	s.awaitExact(stable, changing)
	changing.Stop()
	changing = s.agent("b", server, "--label", "track=canary", "--label", "zone=x", "--label", "rack=7")
	s.awaitExact(stable, changing)

	gate := func(window, where string) outcome {
		return run(t, "", "show", "--servers", server, "--prefix", "web", "--window", window, "--where", where, "--require", "requests>=0")
	}
	for _, where := range []string{"track=canary", "track=stable"} {
		got := gate("1h", where)
		assert.Equal(t, 3, got.code, where)
		assert.Contains(t, got.stdout, "The label track of b has changed")
	}
	for where, window := range map[string]string{"zone=x": "1h", "rack=7": "1h", "host=b": "1h", "track=canary": "2s"} {
		testbed.Eventually(t, func() error {
			got := gate(window, where)
			return expect(got.code == 0, "%s: %s", where, got.stdout)
		})
	}
}
