package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// NewMemcachedSASL starts a server that requires SASL, offers a list of
// mechanisms such as "plain", and has one user. It speaks no text, so Command
// and the methods built on it do not work.
func NewMemcachedSASL(t testing.TB, mechanisms, username, password string, args ...string) *Memcached {
	t.Helper()
	dir, err := os.MkdirTemp("", "sasl") // the t of Main has no TempDir
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	users := filepath.Join(dir, "sasldb2")
	WriteFile(t, dir, "memcached.conf", "mech_list: "+mechanisms+"\nsasldb_path: "+users+"\n")
	add := exec.Command(Tool(t, "saslpasswd2"), "-p", "-c", "-a", "memcached", "-f", users, username)
	add.Stdin = strings.NewReader(password)
	out, err := add.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return startMemcached(t, []string{"SASL_CONF_PATH=" + dir}, append([]string{"-S"}, args...))
}
