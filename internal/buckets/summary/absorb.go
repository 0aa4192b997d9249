package summary

import "github.com/trailcount/trailcount/counter"

// Absorb adds another summary. Unlike a merge by way of [Top.AppendTo], it drops
// nothing while there is room.
func (t *Top) Absorb(o *Top) {
	for c := range t.slack {
		t.slack[c] = counter.Plus(t.slack[c], o.slack[c])
	}
	for _, it := range o.items {
		t.Add(o.text[it.start:it.end], it.weights)
	}
}
