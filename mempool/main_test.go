package mempool_test

import (
	"testing"

	"github.com/trailcount/trailcount/internal/testbed"
)

// Real servers, for the examples.
var (
	servers    []string
	saslServer string
)

func TestMain(m *testing.M) {
	testbed.Main(m, func(t testing.TB) {
		servers = []string{testbed.NewMemcached(t).Addr, testbed.NewMemcached(t).Addr}
		saslServer = testbed.NewMemcachedSASL(t, "plain", "shop", "s3cret").Addr
	})
}
