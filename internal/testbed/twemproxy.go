package testbed

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Twemproxy is the real proxy, with the configuration in deploy/nutcracker.yml.
type Twemproxy struct {
	*Process
	// Records and Keys are the addresses of its two pools.
	Records, Keys string
	Shards        [3]*Memcached
}

// NewTwemproxy starts the proxy and its shards, which take any further arguments.
func NewTwemproxy(t testing.TB, shardArgs ...string) *Twemproxy {
	t.Helper()
	shipped, err := os.ReadFile(filepath.Join(Root(), "deploy", "nutcracker.yml"))
	require.NoError(t, err)
	p := &Twemproxy{Records: FreeAddr(t), Keys: FreeAddr(t)}
	addresses := []string{"127.0.0.1:22121", p.Records, "127.0.0.1:22122", p.Keys}
	for i := range p.Shards {
		p.Shards[i] = NewMemcached(t, shardArgs...)
		addresses = append(addresses, fmt.Sprintf("cache-%d:11211", i+1), p.Shards[i].Addr)
	}
	for i := 0; i < len(addresses); i += 2 {
		require.Contains(t, string(shipped), addresses[i])
	}
	dir := t.TempDir()
	statsHost, statsPort, _ := net.SplitHostPort(FreeAddr(t))
	p.Process = Start(t, exec.Command(Tool(t, "nutcracker"),
		"--conf-file", WriteFile(t, dir, "nutcracker.yml", strings.NewReplacer(addresses...).Replace(string(shipped))),
		"--stats-addr", statsHost, "--stats-port", statsPort,
		"--pid-file", filepath.Join(dir, "pid"), "--output", "/dev/stderr"))
	AwaitListener(t, "tcp", p.Records)
	AwaitListener(t, "tcp", p.Keys)
	return p
}
