package trailcount

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/influxdata/telegraf/config"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/mempool"
)

func (t *Trailcount) checkMemcached(block *agent.Config) (err error) {
	c := &block.Memcached
	*c = mempool.Config{
		Servers:     t.Servers,
		Connections: t.Connections,
		Timeout:     time.Duration(t.Timeout),
		Protocol:    mempool.Protocol(strings.ToLower(t.Protocol)),
	}
	for _, server := range c.Servers {
		if err := checkServerName(server); err != nil {
			return err
		}
	}
	switch {
	case c.Connections < 1:
		return fmt.Errorf("connections: %d is less than 1", c.Connections)
	case c.Timeout <= 0:
		return fmt.Errorf("timeout: %v is not positive", c.Timeout)
	case !slices.Contains([]mempool.Protocol{"", mempool.Text, mempool.Binary}, c.Protocol):
		return fmt.Errorf("protocol: %.80q is neither text nor binary", t.Protocol)
	case len(c.Servers) == 0:
		return nil
	}
	c.Username, err = reveal("username", &t.Username)
	if err != nil {
		return err
	}
	c.Password, err = reveal("password", &t.Password)
	if err != nil {
		return err
	}
	c.TLS, err = t.sharedTLS()
	if err != nil {
		return fmt.Errorf("tls_* options: %w", err)
	}
	return c.Validate()
}

func checkServerName(server string) error {
	blank := strings.Trim(server, ", \t\r\n") == ""
	unexpanded := strings.HasPrefix(server, "$") || strings.Contains(server, "${")
	if blank || unexpanded {
		return fmt.Errorf("servers: %.80q names no server (is an environment variable not set?): "+
			"to count this host alone, leave out --servers, or servers in a file", server)
	}
	return nil
}

func reveal(option string, secret *config.Secret) (string, error) {
	if len(secret.GetUnlinked()) > 0 {
		return "", fmt.Errorf("%s: a secret store cannot be reached from here: "+
			`use an environment variable, as in "${NAME}"`, option)
	}
	text, err := secret.Get()
	if err != nil {
		return "", fmt.Errorf("%s: %w", option, err)
	}
	defer text.Destroy()
	return text.String(), nil
}

// tlsConfigs lets blocks with the same TLS options share their connections.
var tlsConfigs = struct {
	sync.Mutex
	byOptions map[string]*tls.Config
}{byOptions: map[string]*tls.Config{}}

func (t *Trailcount) sharedTLS() (*tls.Config, error) {
	next, err := t.TLSConfig()
	if next == nil || err != nil {
		return nil, err
	}
	options, _ := json.Marshal(t.ClientConfig) // plain values cannot fail
	tlsConfigs.Lock()
	defer tlsConfigs.Unlock()
	// When Telegraf reloads, the files may have changed under the same names.
	old := tlsConfigs.byOptions[string(options)]
	if old != nil && sameCertificates(old, next) {
		return old, nil
	}
	tlsConfigs.byOptions[string(options)] = next
	return next, nil
}

func sameCertificates(a, b *tls.Config) bool {
	sameChain := func(x, y tls.Certificate) bool {
		return slices.EqualFunc(x.Certificate, y.Certificate, slices.Equal)
	}
	return a.RootCAs.Equal(b.RootCAs) && slices.EqualFunc(a.Certificates, b.Certificates, sameChain)
}
