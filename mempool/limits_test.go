package mempool

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// occupy opens connections to a server until it turns one away, and returns the others.
func occupy(t *testing.T, dial func() (net.Conn, error)) []net.Conn {
	var held []net.Conn
	for range 200 {
		c, err := dial()
		if err != nil {
			return held
		}
		t.Cleanup(func() { _ = c.Close() })
		_, _ = io.WriteString(c, "mn\r\n")
		if reply, _ := bufio.NewReader(c).ReadString('\n'); reply != "MN\r\n" {
			return held
		}
		held = append(held, c)
	}
	t.Fatal("the server has no limit")
	return nil
}

func TestServerAtItsConnectionLimitNamesTheFixAndIsRedialled(t *testing.T) {
	_, tlsArgs := testbed.Certificate(t)
	for name, c := range map[string]struct {
		cfg  Config
		args []string
	}{
		"text":             {cfg: Config{Protocol: Text}},
		"binary":           {cfg: Config{Protocol: Binary}},
		"binary, password": {cfg: Config{Protocol: Binary, Username: "app", Password: "s3cret"}},
		"binary, TLS":      {cfg: Config{Protocol: Binary, TLS: &tls.Config{InsecureSkipVerify: true}}, args: tlsArgs},
	} {
		t.Run(name, func(t *testing.T) {
			m := testbed.NewMemcached(t, append([]string{"-c", "64"}, c.args...)...)
			dial := func() (net.Conn, error) {
				if c.cfg.TLS != nil {
					return tls.Dial("tcp", m.Addr, c.cfg.TLS)
				}
				return net.Dial("tcp", m.Addr)
			}
			held := occupy(t, dial)
			require.NotEmpty(t, held)

			c.cfg.Servers = []string{m.Addr}
			bucket := newPool(t, c.cfg).Bucket("")
			err := bucket.Set(t.Context(), "k", nil)
			require.ErrorIs(t, err, ErrTooManyConnections)
			require.ErrorContains(t, err, "raise its limit (-c)")
			require.NotContains(t, err.Error(), "protocol")

			for _, connection := range held {
				require.NoError(t, connection.Close())
			}
			testbed.Eventually(t, func() error { return bucket.Set(t.Context(), "k", nil) })
		})
	}
}

func TestSwapThatFailsNeitherDeletesNorCreatesTheKey(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		ctx := t.Context()
		s := poolOn(t, protocol, testbed.NewMemcached(t).Addr).Servers()[0]
		require.NoError(t, s.Set(ctx, "k", []byte("old"), 0))
		before, err := s.GetMulti(ctx, []string{"k"})
		require.NoError(t, err)

		tooLarge := Item{Value: make([]byte, 2<<20), CAS: before["k"].CAS}
		require.ErrorIs(t, s.CompareAndSwap(ctx, "k", tooLarge, 0), errTooLarge)
		require.ErrorIs(t, s.CompareAndSwap(ctx, "absent", before["k"], 0), ErrConflict)
		after, err := s.GetMulti(ctx, []string{"k", "absent"})
		require.NoError(t, err)
		require.Equal(t, before, after)
	})
}
