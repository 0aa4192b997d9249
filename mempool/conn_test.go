//go:build unix

package mempool

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

func trySet(t *testing.T, cfg Config, server string) error {
	cfg.Servers = []string{server}
	p := newPool(t, cfg)
	defer p.Close()
	return p.Bucket("").Set(t.Context(), "k", nil)
}

func TestTLSAndAuthentication(t *testing.T) {
	cert, args := testbed.Certificate(t)
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	text, err := os.ReadFile(cert)
	require.NoError(t, err)
	trusting.RootCAs.AppendCertsFromPEM(text)

	inBothProtocols(t, func(t *testing.T, protocol Protocol) {
		var secure *testbed.Memcached
		right := "s3cret"
		if protocol == Text {
			secure = testbed.NewMemcached(t, append(args, "-Y", testbed.WriteFile(t, t.TempDir(), "users", "app:"+right+"\n"))...)
		} else {
			right = "s3cret with spaces"
			secure = testbed.NewMemcachedSASL(t, "cram-md5 plain", "app", right, args...)
		}
		named := strings.Replace(secure.Addr, "127.0.0.1", "localhost", 1)
		set := func(server string, tlsConfig *tls.Config, username, password string) error {
			return trySet(t, Config{Protocol: protocol, TLS: tlsConfig, Username: username, Password: password}, server)
		}
		require.NoError(t, set(named, trusting, "app", right))
		require.EqualError(t, set(named, trusting, "app", "guess"), "memcached "+named+": authentication failed: wrong username or password")
		require.ErrorContains(t, set(named, trusting, "other", right), "wrong username or password")
		require.ErrorContains(t, set(named, trusting, "", ""), "requires a username and password")
		require.ErrorContains(t, set(named, &tls.Config{}, "app", right), "unknown authority")
		require.ErrorContains(t, set(secure.Addr, trusting, "app", right), "cannot validate certificate for 127.0.0.1")
		require.ErrorContains(t, set(named, nil, "app", right), "require TLS")
	})
}

// listen serves each connection to a new loopback address, and then closes it.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", testbed.FreeAddr(t))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			go func() {
				serve(c)
				_ = c.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// recording passes connections on to a server, and keeps what is sent to it.
func recording(t *testing.T, server string, sent io.Writer) string {
	return listen(t, func(c net.Conn) {
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(upstream, io.TeeReader(c, sent))
			_ = upstream.Close()
		}()
		_, _ = io.Copy(c, upstream)
	})
}

func TestWrongProtocolNamesTheFixAndOnlyWhoAsksGetsThePassword(t *testing.T) {
	const toText, toBinary, loggedIn = `set protocol = "text"`, `set protocol = "binary"`, "logged in"
	users := testbed.WriteFile(t, t.TempDir(), "users", "app:s3cret\n")
	for name, c := range map[string]struct {
		server       string
		text, binary string
	}{
		"open":          {testbed.NewMemcached(t).Addr, "", ""},
		"-B ascii":      {testbed.NewMemcached(t, "-B", "ascii").Addr, "", toText},
		"-B binary":     {testbed.NewMemcached(t, "-B", "binary").Addr, toBinary, ""},
		"-Y":            {testbed.NewMemcached(t, "-Y", users).Addr, loggedIn, toText},
		"-S":            {testbed.NewMemcachedSASL(t, "plain", "app", "s3cret").Addr, toBinary, loggedIn},
		"-S, not PLAIN": {testbed.NewMemcachedSASL(t, "cram-md5", "app", "s3cret").Addr, toBinary, "add plain to mech_list"},
		"twemproxy":     {testbed.NewTwemproxy(t).Keys, "", toText},
	} {
		for protocol, want := range map[Protocol]string{Text: c.text, Binary: c.binary} {
			t.Run(name+"/"+string(protocol), func(t *testing.T) {
				var sent testbed.Output
				err := trySet(t, Config{Protocol: protocol, Username: "app", Password: "s3cret"}, recording(t, c.server, &sent))
				require.Equal(t, want == loggedIn, strings.Contains(sent.String(), "s3cret"))
				if want == "" || want == loggedIn {
					require.NoError(t, err)
					return
				}
				require.ErrorContains(t, err, want)
				require.NotContains(t, err.Error(), "s3cret")
				if want == toText || want == toBinary {
					require.ErrorContains(t, trySet(t, Config{Protocol: protocol}, c.server), want, "with no password too")
				}
			})
		}
	}
}

// answering is a text server for the faults that a real one cannot be made to
// show at will. It answers each command by its first word.
func answering(t *testing.T, replies map[string]string, commands *atomic.Int64) *Pool {
	return poolOn(t, Text, listen(t, func(c net.Conn) {
		for lines := bufio.NewScanner(c); lines.Scan(); {
			verb, _, _ := strings.Cut(lines.Text(), " ")
			if reply, ok := replies[verb]; ok {
				commands.Add(1)
				_, _ = io.WriteString(c, reply+"\r\n")
			}
		}
	}))
}

func TestBusyCrawlerIsNoLastingRefusal(t *testing.T) {
	for reply, busy := range map[string]bool{
		"BUSY currently processing crawler request": true,
		"ERROR locked try again later":              true,
		"ERROR metadump not allowed":                false,
	} {
		p := answering(t, map[string]string{"get": "END", "lru_crawler": reply}, new(atomic.Int64))
		err := p.Servers()[0].EachKey(t.Context(), nil)
		require.ErrorIs(t, err, ErrRefused)
		require.Equal(t, busy, isAny(err, ErrBusy), reply)
	}
}

func TestIncrementGivesUpOnAKeyThatIsNeitherThereNorAbsent(t *testing.T) {
	var commands atomic.Int64
	p := answering(t, map[string]string{"get": "END", "incr": "NOT_FOUND", "add": "NOT_STORED"}, &commands)
	_, err := p.Bucket("").Increment(t.Context(), "k", 1)
	require.ErrorContains(t, err, "DEFAULT_k could be neither incremented nor created")
	require.LessOrEqual(t, commands.Load(), int64(DefaultConnections+2*maxIncrementTries))
}
