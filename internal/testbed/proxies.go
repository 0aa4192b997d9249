package testbed

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy is a web server that passes requests on to a backend, but for /dead,
// whose backend is down.
type Proxy struct {
	*Process
	Addr string
	// LogFile has all that it prints, as a container's log would: its access
	// lines and its own messages.
	LogFile string
}

// NewHAProxy starts HAProxy, with some lines in its frontend that say how to log.
func NewHAProxy(t testing.TB, backend, logging string) *Proxy {
	t.Helper()
	dir := t.TempDir()
	addr := FreeAddr(t)
	conf := WriteFile(t, dir, "haproxy.cfg", fmt.Sprintf(`
		defaults
		  mode http
		  retries 0
		  timeout client 1m
		  timeout server 1m
		  timeout connect 1m
		frontend www
		  bind %s
		  option dontlognull
		  %s
		  use_backend dead if { path /dead }
		  default_backend app
		backend app
		  server web-1 %s
		backend dead
		  server gone %s check
`, addr, logging, backend, FreeAddr(t)))
	return startProxy(t, dir, addr, "haproxy", "-db", "-f", conf)
}

// NewCaddy starts Caddy, with its default access log.
func NewCaddy(t testing.TB, backend string) *Proxy {
	t.Helper()
	dir := t.TempDir()
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	conf := WriteFile(t, dir, "Caddyfile", fmt.Sprintf(`{
		  admin off
		  auto_https off
		}
		http://:%s {
		  bind %s
		  log
		  reverse_proxy /dead %s
		  reverse_proxy %s
		}`, port, host, FreeAddr(t), backend))
	return startProxy(t, dir, addr, "caddy", "run", "--config", conf)
}

func startProxy(t testing.TB, dir, addr, name string, args ...string) *Proxy {
	t.Helper()
	file := filepath.Join(dir, name+".log")
	cmd := exec.Command("sh", append([]string{"-c", `exec "$@" >>"$0" 2>&1`, file, Tool(t, name)}, args...)...)
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+dir, "XDG_CONFIG_HOME="+dir)
	p := &Proxy{Start(t, cmd), addr, file}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s logged:\n%.6000s", name, p.Logged(t))
		}
	})
	AwaitListener(t, "tcp", addr)
	return p
}

// Logged returns what is in the log.
func (p *Proxy) Logged(t testing.TB) []byte {
	t.Helper()
	text, err := os.ReadFile(p.LogFile)
	require.NoError(t, err)
	return text
}
