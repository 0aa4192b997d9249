package e2e

import (
	"bufio"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/testbed"
)

func TestTenThousandLongKeysLeaveTheHostsLogInTheFleet(t *testing.T) {
	const keys = 10_000
	s, cache := newSite(t), testbed.NewMemcached(t)
	for i := range keys {
		cache.Set(fmt.Sprintf("web_orders_%099d", i), "1")
	}
	s.past("old")
	s.past("new")
	reporter := testbed.NewAgent(t, testbed.Release020.Command(t), "--servers", cache.Addr, "--prefix", "web",
		"--hostname", "old", "--log", s.log("old"), "--state-file", s.state("old"))
	testbed.Eventually(t, func() error { return expect(reporter.Gather().Health("servers_up") > 0, "0.2.0 has not joined") })
	config := fmt.Sprintf(`
		[[inputs.trailcount]]
		  servers = [%q]
		  prefix = "web"
		  hostname = "new"
		  state_file = %q
		  max_series = 10
		  timeout = "10s"
		  [[inputs.trailcount.access_log]]
		    files = [%q]
		  [[inputs.trailcount.bucket]]
		    templates = ["orders_{customer}"]`, cache.Addr, s.state("new"), s.log("new"))
	a := testbed.NewAgent(t, binary, "--config", testbed.WriteFile(t, s.dir, "new.conf", config))
	testbed.Eventually(t, func() error {
		points := a.Gather()
		found := points.Health("series_count") >= keys && len(points.Where("trailcount", "counter=orders")) > 0
		return expect(found, "the keys have not been found: %v", points.Where("trailcount_health"))
	})

	s.serve("new")
	s.awaitExact(reporter)
	require.NotContains(t, a.Log.String(), "too large")
	sizes := itemSizes(t, cache.Addr)
	require.Greater(t, len(sizes), keys)
	for key, size := range sizes {
		require.Less(t, size, record.MaxBytes+200, key) // with memcached's header and the key
		if strings.Contains(key, "tc~h") {
			require.Less(t, size, 50_000, "a head is sent each second")
		}
	}
}

// itemSizes returns the size of each item on a server, by key.
func itemSizes(t *testing.T, address string) map[string]int {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer conn.Close() //nolint:errcheck // its replies have been read
	lines, item := bufio.NewScanner(conn), regexp.MustCompile(`^key=(\S+) .* size=(\d+)`)
	sizes := map[string]int{}
	testbed.Eventually(t, func() error { // the agent's own search may have the crawler
		_, err := fmt.Fprint(conn, "lru_crawler metadump hash\r\n")
		require.NoError(t, err)
		for lines.Scan() && item.MatchString(lines.Text()) {
			fields := item.FindStringSubmatch(lines.Text())
			sizes[fields[1]], _ = strconv.Atoi(fields[2])
		}
		return expect(lines.Text() == "END", "the server says %q", lines.Text())
	})
	return sizes
}
