package appkeys

import (
	"cmp"
	"math"

	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// event is what happened to a key between two readings, as far as they tell.
type event int

const (
	// grew is the ordinary case, which includes a key that stayed as it was.
	grew event = iota
	// grewAcrossNonces may be a key that was flushed and has passed its old value since.
	grewAcrossNonces
	// reappeared has much of a value that had vanished, which someone may have put back.
	reappeared
	// cameBack has all of a value that had vanished, as from a shard that a proxy had left out.
	cameBack
	// restarted was flushed, evicted or deleted, and has begun again from nothing.
	restarted
	// decremented fell, but not as far as a key that begins again.
	decremented
)

// comparison is two readings of a key on one server, each with the nonce that the server had then.
type comparison struct {
	before, after           keyledger.Reading
	nonceBefore, nonceAfter string
}

// increase is what a key has gained between two readings.
type increase struct {
	amount int64
	// exact is set if the key simply grew. Otherwise amount is the likeliest gain.
	exact bool
	// next is the later reading, with the value that the key may yet come back with.
	next keyledger.Reading
}

// increaseBetween compares a key's last reading with what a server says now, under a nonce.
func increaseBetween(before, after keyledger.Reading, nonce string) increase {
	c := comparison{before: before, after: after, nonceBefore: cmp.Or(before.OldNonce, nonce), nonceAfter: nonce}
	what := c.event()
	return increase{
		amount: int64(min(c.gain(what), math.MaxInt64)),
		exact:  what == grew,
		next:   c.nextReading(what),
	}
}

func (c comparison) event() event {
	old := c.before.Value
	value := c.after.Value
	vanished := c.before.Vanished

	serverEmptied := c.nonceBefore != c.nonceAfter
	deleted := c.before.Exists() && !c.after.Exists()
	created := !c.before.Exists() && c.after.Exists()
	fell := value < old || deleted

	// A key can come back only on the server that had it, and only by a leap:
	// one that has climbed most of the way to its vanished value has just grown.
	hasVanishedValue := vanished > 0 && value >= vanished && c.before.VanishedNonce == c.nonceAfter
	leapt := old <= vanished/2 || serverEmptied

	switch {
	case hasVanishedValue && leapt:
		return cameBack
	case fell && (serverEmptied || value <= old/2):
		return restarted
	case fell:
		return decremented
	case serverEmptied:
		return grewAcrossNonces
	case created && vanished > 0 && value >= vanished/2:
		return reappeared
	default:
		return grew
	}
}

// gain returns how much of the key's value is new.
func (c comparison) gain(what event) uint64 {
	switch what {
	case cameBack:
		return c.after.Value - c.before.Vanished
	case restarted:
		return c.after.Value
	case decremented:
		return 0
	default:
		return c.after.Value - c.before.Value
	}
}

// nextReading remembers the largest value that the key has lost on its server,
// until the key has reached that value again.
func (c comparison) nextReading(what event) keyledger.Reading {
	value := c.before.Vanished
	nonce := c.before.VanishedNonce
	replaced := c.before.Value >= value || nonce != c.nonceBefore
	if what == restarted && replaced {
		value = c.before.Value
		nonce = c.nonceBefore
	}
	next := c.after
	if next.Value < value {
		next.Vanished = value
		next.VanishedNonce = nonce
	}
	return next
}

// madeUnder notes that a reading was made under a nonce that its server no longer has.
func madeUnder(r keyledger.Reading, nonce string) keyledger.Reading {
	r.OldNonce = cmp.Or(r.OldNonce, nonce)
	return r
}
