package appkeys

import (
	"cmp"
	"math"

	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// increase compares two readings of a key, of which now has only what the server
// said, under a nonce. It completes now, and returns what the key gained. Unless
// the key simply grew, that is the likeliest gain, and is not sure.
func increase(before keyledger.Reading, now *keyledger.Reading, nonce string) (gain int64, sure bool) {
	under := cmp.Or(before.Under, nonce)
	emptied, old, value := under != nonce, before.Value, now.Value
	existed, exists := old > 0 || before.Zero, value > 0 || now.Zero
	now.Was, now.WasUnder = before.Was, before.WasUnder

	var n uint64
	switch was := before.Was; {
	case was > 0 && value >= was && before.WasUnder == nonce && (old <= was/2 || emptied):
		// It is back, as from a shard that a proxy had left out.
		n = value - was
	case value >= old && (exists || !existed):
		// What appears with much of a value that was lost may have been put back.
		n, sure = value-old, !emptied && (existed || !exists || was == 0 || value < was/2)
	case emptied || value <= old/2: // it began again from nothing
		if n = value; old >= was || before.WasUnder != under {
			now.Was, now.WasUnder = old, under
		}
	default: // it was decremented
	}
	if now.Was <= value {
		now.Was, now.WasUnder = 0, ""
	}
	return int64(min(n, math.MaxInt64)), sure
}

// carry notes that a reading was made before its server's nonce changed.
func carry(r keyledger.Reading, nonce string) keyledger.Reading {
	r.Under = cmp.Or(r.Under, nonce)
	return r
}
