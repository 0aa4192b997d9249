package trailcount

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/config"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/mempool"
)

func (t *Trailcount) check() (*agent.Config, error) {
	c := &agent.Config{
		Prefix: record.Prefix(t.Prefix), Report: agent.Report(strings.ToLower(t.Report)), StateFile: t.StateFile,
		RetireOnStop: t.RetireOnStop, ExpectedHosts: t.ExpectedHosts, MaxSeries: t.MaxSeries, DiscoveryInterval: time.Duration(t.DiscoveryInterval),
	}
	switch {
	case !slices.Contains([]agent.Report{agent.Auto, agent.Always, agent.Never}, c.Report):
		return nil, fmt.Errorf("report: %q is not auto, always or never", t.Report)
	case c.ExpectedHosts < 0:
		return nil, fmt.Errorf("expected_hosts: %d is negative", c.ExpectedHosts)
	case c.DiscoveryInterval < time.Second:
		return nil, fmt.Errorf("discovery_interval: %v is less than 1s", c.DiscoveryInterval)
	case strings.Contains(t.Hostname, "${"): // every host would have the same name
		return nil, fmt.Errorf("hostname: %.80q names an environment variable that is not set", t.Hostname)
	case len(t.Buckets) > 0 && len(t.Servers) == 0:
		return nil, errors.New("servers: none given, so there is nowhere to read the keys from")
	}
	var periodErr, windowsErr, memcachedErr, keysErr, logsErr error
	c.Windows, windowsErr = window.NewSet(durations(t.Windows), time.Duration(t.Delay))
	c.Period, periodErr = window.NewPeriod(time.Duration(t.Period))
	c.Memcached, memcachedErr = t.memcached()
	c.Keys, keysErr = t.keys()
	c.Logs, logsErr = t.logs()
	head, hostErr := history.NewHead(record.None, t.Hostname, time.Now())
	if err := cmp.Or(c.Prefix.Validate(), series.ValidateMax(c.MaxSeries), windowsErr, periodErr, memcachedErr, keysErr, logsErr, hostErr); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(c.Keys, appkeys.Key.IsPattern); i >= 0 && c.Memcached.Protocol == mempool.Binary {
		lead := "keys: %q is a pattern"
		if c.Keys[i].Layout == appkeys.Template {
			lead = "templates: %q finds keys as a pattern does"
		}
		return nil, fmt.Errorf(lead+`, and only the text protocol can list a server's keys: set protocol = "text", or list the keys by name`, c.Keys[i].Name)
	}
	if c.Hostname = head.Host; c.StateFile == "" {
		c.StateFile = statefile.DefaultPath(t.Prefix)
	}
	return c, nil
}

func durations(list []config.Duration) []time.Duration {
	converted := make([]time.Duration, len(list))
	for i, d := range list {
		converted[i] = time.Duration(d)
	}
	return converted
}

// thresholds keeps an empty list apart from none. A bare number is refused, since
// Telegraf would take it for seconds where a person means milliseconds.
func thresholds(list []string) (parsed []time.Duration, err error) {
	if list != nil {
		parsed = make([]time.Duration, len(list))
	}
	for i, text := range list {
		if parsed[i], err = time.ParseDuration(strings.TrimSpace(text)); err != nil {
			return nil, fmt.Errorf(`thresholds: %.80q is not a duration with a unit, as in thresholds = ["300ms"]`, text)
		}
	}
	return parsed, nil
}

// vet refuses a period. A delay is only warned of, since the first release ran with one.
func (m misplaced) vet(table string, log telegraf.Logger) error {
	const text = "%s: it belongs to the block, and does nothing in %s table: move it above the first table"
	if m.Delay != nil {
		log.Warnf(text, "delay", table)
	}
	if m.Period != nil {
		return fmt.Errorf(text, "period", table)
	}
	return nil
}

func (t *Trailcount) memcached() (c mempool.Config, err error) {
	c = mempool.Config{Servers: t.Servers, Connections: t.Connections, Timeout: time.Duration(t.Timeout)}
	c.Protocol = mempool.Protocol(strings.ToLower(t.Protocol))
	for _, server := range c.Servers {
		if strings.Trim(server, ", \t\r\n") == "" || strings.HasPrefix(server, "$") || strings.Contains(server, "${") {
			return c, fmt.Errorf("servers: %.80q names no server (is an environment variable not set?): to count this host alone, leave out --servers, or servers in a file", server)
		}
	}
	switch {
	case c.Connections < 1:
		return c, fmt.Errorf("connections: %d is less than 1", c.Connections)
	case c.Timeout <= 0:
		return c, fmt.Errorf("timeout: %v is not positive", c.Timeout)
	case !slices.Contains([]mempool.Protocol{"", mempool.Text, mempool.Binary}, c.Protocol):
		return c, fmt.Errorf("protocol: %.80q is neither text nor binary", t.Protocol)
	case len(c.Servers) == 0:
		return c, nil
	}
	if c.Username, err = reveal("username", &t.Username); err != nil {
		return c, err
	}
	if c.Password, err = reveal("password", &t.Password); err != nil {
		return c, err
	}
	if c.TLS, err = t.sharedTLS(); err != nil {
		return c, fmt.Errorf("tls_* options: %w", err)
	}
	return c, c.Validate()
}

func reveal(option string, secret *config.Secret) (string, error) {
	if len(secret.GetUnlinked()) > 0 {
		return "", fmt.Errorf("%s: a secret store cannot be reached from here: use an environment variable, as in \"${NAME}\"", option)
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
	sameChain := func(a, b tls.Certificate) bool { return slices.EqualFunc(a.Certificate, b.Certificate, slices.Equal) }
	if old := tlsConfigs.byOptions[string(options)]; old != nil && old.RootCAs.Equal(next.RootCAs) && slices.EqualFunc(old.Certificates, next.Certificates, sameChain) {
		return old, nil
	}
	tlsConfigs.byOptions[string(options)] = next
	return next, nil
}

func (t *Trailcount) keys() (keys []appkeys.Key, err error) {
	for _, b := range t.Buckets {
		if err := b.vet("a bucket", t.Log); err != nil {
			return nil, err
		}
		if len(b.Keys)+len(b.Templates) == 0 {
			return nil, errors.New("keys: a bucket has none, and no templates")
		}
		for _, text := range b.Templates {
			key, err := appkeys.NewTemplate(cmp.Or(b.Prefix, t.Prefix), text, b.Layout)
			if err != nil {
				return nil, err
			}
			keys = append(keys, key)
		}
		for _, name := range b.Keys {
			key, err := appkeys.NewKey(cmp.Or(b.Prefix, t.Prefix), name, b.Layout)
			if err != nil {
				return nil, err
			}
			keys = append(keys, key)
		}
	}
	return keys, appkeys.Distinct(keys)
}

func (t *Trailcount) logs() (logs []accesslog.Log, err error) {
	var earlier []string
	for _, l := range t.AccessLogs {
		if err := l.vet("an access_log", t.Log); err != nil {
			return nil, err
		}
		if len(l.Files) == 0 {
			return nil, errors.New("files: an access_log has none")
		}
		for _, pattern := range l.Files {
			if slices.Contains(earlier, pattern) {
				return nil, fmt.Errorf("files: %q is in two access_log tables", pattern)
			}
			if err := follow.ValidatePattern(pattern); err != nil {
				return nil, err
			}
		}
		if l.Thresholds == nil {
			l.Thresholds = t.Thresholds
		}
		within, err := thresholds(l.Thresholds)
		if err != nil {
			return nil, err
		}
		kind, err := logcount.NewKind(logcount.Options{
			Format: l.Format, Tags: l.Tags, Routes: l.Routes, Exclude: l.Exclude, Top: l.Top,
			NoLatency: !*cmp.Or(l.Latency, t.Latency, new(true)), LatencyTags: l.LatencyTags, Thresholds: within,
		})
		if err != nil {
			return nil, err
		}
		logs, earlier = append(logs, accesslog.Log{Patterns: l.Files, Kind: kind}), append(earlier, l.Files...)
	}
	return logs, nil
}
