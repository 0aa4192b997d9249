package appkeys

import (
	"context"
	"time"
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
	stored := make([]string, len(keys))
	for i, k := range keys {
		stored[i] = k.stored()
	}
	answers := distinctAnswers(c.askAll(ctx, stored, time.Now(), false))
	if len(answers) == 0 {
		return nil
	}
	values := make([]Value, len(keys))
	for i, k := range keys {
		values[i] = valueIn(answers, k)
	}
	return values
}

func valueIn(answers []answer, k Key) Value {
	value := Value{Key: k}
	for _, a := range answers {
		item, present := a.items[k.stored()]
		if n, isNumber := parseNumber(item); isNumber {
			value.Sum += n
			value.Servers++
		} else if present {
			value.NotNumber = a.server.Addr()
		}
	}
	return value
}
