package appkeys

import (
	"context"
	"time"

	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// Value is what the servers hold for a key at one moment.
type Value struct {
	Key Key
	// Sum is over the distinct Servers that have a number.
	Sum     uint64
	Servers int
	// NotNumber names a server that has something else.
	NotNumber string
}

// Peek reads keys of layout [Total] once. It returns nothing if no server answers.
func (c *Config) Peek(ctx context.Context, keys []Key) []Value {
	values, stored := make([]Value, len(keys)), make([]string, len(keys))
	for i, k := range keys {
		values[i].Key, stored[i] = k, k.stored()
	}
	answers := c.askAll(ctx, stored, time.Now(), false)
	if len(answers) == 0 {
		return nil
	}
	open(keyledger.NewNotebooks[bool](), answers, nil, func(a answer, _ map[string]bool) {
		for i := range values {
			item, present := a.items[stored[i]]
			if n, ok := parse(item); ok {
				values[i].Sum += n
				values[i].Servers++
			} else if present {
				values[i].NotNumber = a.server.Addr()
			}
		}
	})
	return values
}
