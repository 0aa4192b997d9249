package testbed

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Memcached is a real server. Its commands share one connection of their own.
type Memcached struct {
	*Process
	Addr string

	t       testing.TB
	network string
	args    []string
	env     []string
	admin   net.Conn
	replies *bufio.Reader
}

// NewMemcached starts a server on a free port, with any further arguments.
func NewMemcached(t testing.TB, args ...string) *Memcached {
	t.Helper()
	return startMemcached(t, nil, args)
}

func startMemcached(t testing.TB, env, args []string) *Memcached {
	t.Helper()
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	m := &Memcached{t: t, network: "tcp", Addr: addr, env: env, args: append([]string{"-l", host, "-p", port}, args...)}
	m.Restart()
	return m
}

// NewMemcachedSocket starts a server on a Unix socket.
func NewMemcachedSocket(t testing.TB) *Memcached {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sock")
	m := &Memcached{t: t, network: "unix", Addr: path, args: []string{"-s", path}}
	m.Restart()
	return m
}

// Restart kills the server, if it runs, and starts it empty at the same address.
func (m *Memcached) Restart() {
	m.t.Helper()
	if m.Process != nil {
		m.Kill()
	}
	args := append([]string{"-t", "2"}, m.args...)
	if os.Geteuid() == 0 {
		args = append(args, "-u", "root")
	}
	cmd := exec.Command(Tool(m.t, "memcached"), args...)
	cmd.Env = append(os.Environ(), m.env...)
	m.Process = Start(m.t, cmd)
	m.admin = nil
	AwaitListener(m.t, m.network, m.Addr)
}

// Command sends a command and returns the first line of the reply.
func (m *Memcached) Command(command string) string {
	m.t.Helper()
	if m.admin == nil {
		c, err := net.Dial(m.network, m.Addr)
		require.NoError(m.t, err)
		m.t.Cleanup(func() { _ = c.Close() })
		m.admin = c
		m.replies = bufio.NewReader(c)
	}
	_, err := fmt.Fprintf(m.admin, "%s\r\n", command)
	require.NoError(m.t, err)
	return m.line()
}

func (m *Memcached) line() string {
	line, err := m.replies.ReadString('\n')
	require.NoError(m.t, err)
	return strings.TrimSpace(line)
}

// Set stores a value.
func (m *Memcached) Set(key, value string) {
	m.t.Helper()
	require.Equal(m.t, "STORED", m.Command(fmt.Sprintf("set %s 0 0 %d\r\n%s", key, len(value), value)))
}

// Incr adds to a key, creating it if need be.
func (m *Memcached) Incr(key string, n int64) {
	m.t.Helper()
	if m.Command(fmt.Sprintf("incr %s %d", key, n)) == "NOT_FOUND" {
		m.Set(key, strconv.FormatInt(n, 10))
	}
}

// Fill stores items of a size until a server that may not evict (-M) is full.
func (m *Memcached) Fill(valueBytes int) {
	m.t.Helper()
	value := strings.Repeat("x", valueBytes)
	for i := range 100_000 {
		reply := m.Command(fmt.Sprintf("set filler_%d_%d 0 0 %d\r\n%s", valueBytes, i, valueBytes, value))
		if reply != "STORED" {
			require.Contains(m.t, strings.ToLower(reply), "out of memory")
			return
		}
	}
	m.t.Fatal("the server does not fill up")
}

// Stat returns one of the server's own statistics.
func (m *Memcached) Stat(name string) (n int) {
	m.t.Helper()
	for line := m.Command("stats"); line != "END"; line = m.line() {
		if value, ok := strings.CutPrefix(line, "STAT "+name+" "); ok {
			n, _ = strconv.Atoi(value)
		}
	}
	return n
}

// Certificate writes a self-signed certificate for "localhost". It returns the
// certificate's path and the arguments that make memcached serve it.
func Certificate(t testing.TB) (path string, memcachedArgs []string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{"localhost"},
		NotAfter:     time.Now().Add(time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	dir := t.TempDir()
	path = WriteFile(t, dir, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})))
	keyPath := WriteFile(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	return path, []string{"-Z", "-o", "ssl_chain_cert=" + path + ",ssl_key=" + keyPath}
}
