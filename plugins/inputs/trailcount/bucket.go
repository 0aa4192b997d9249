package trailcount

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/mempool"
)

// Bucket is one bucket table.
type Bucket struct {
	Prefix string   `toml:"prefix"`
	Keys   []string `toml:"keys"`
	Layout string   `toml:"layout"`
	// Templates find keys as patterns do, and make tags of the parts of their names.
	Templates []string `toml:"templates"`
	misplaced
}

func (t *Trailcount) checkBuckets(c *agent.Config) error {
	options := appkeys.Options{DiscoveryInterval: time.Duration(t.DiscoveryInterval)}
	if options.DiscoveryInterval < time.Second {
		return fmt.Errorf("discovery_interval: %v is less than 1s", options.DiscoveryInterval)
	}
	for _, bucket := range t.Buckets {
		if err := bucket.vet("a bucket", t.Log); err != nil {
			return err
		}
		keys, err := bucket.keys(cmp.Or(bucket.Prefix, t.Prefix))
		if err != nil {
			return err
		}
		options.Keys = append(options.Keys, keys...)
	}
	if err := appkeys.Distinct(options.Keys); err != nil {
		return err
	}
	c.Sources = append(c.Sources, options)
	if c.Memcached.Protocol == mempool.Binary {
		return refusePatterns(options.Keys)
	}
	return nil
}

func (b *Bucket) keys(prefix string) ([]appkeys.Key, error) {
	if len(b.Keys)+len(b.Templates) == 0 {
		return nil, errors.New("keys: a bucket has none, and no templates")
	}
	var keys []appkeys.Key
	for _, text := range b.Templates {
		key, err := appkeys.NewTemplate(prefix, text, b.Layout)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	for _, name := range b.Keys {
		key, err := appkeys.NewKey(prefix, name, b.Layout)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// refusePatterns is for the binary protocol, which cannot list a server's keys.
func refusePatterns(keys []appkeys.Key) error {
	const advice = `only the text protocol can list a server's keys: set protocol = "text", or list the keys by name`
	for _, key := range keys {
		switch {
		case !key.IsPattern():
			continue
		case key.Layout == appkeys.Template:
			return fmt.Errorf("templates: %q finds keys as a pattern does, and %s", key.Name, advice)
		default:
			return fmt.Errorf("keys: %q is a pattern, and %s", key.Name, advice)
		}
	}
	return nil
}
