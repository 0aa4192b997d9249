package follow

import (
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Saved is what a follower needs to go on after a restart.
type Saved struct {
	// Patterns has, for each, the second before which its lines were not ours to count.
	Patterns map[string]int64 `json:"patterns"`
	Files    []Position       `json:"files"`
}

// Save returns the positions that go with all that has been counted.
func (f *Follower) Save() Saved {
	saved := Saved{Patterns: map[string]int64{}}
	for _, p := range f.patterns {
		saved.Patterns[p.text] = p.since
	}
	for _, s := range f.streams {
		if s.Head != 0 || s.current {
			saved.Files = append(saved.Files, s.Position)
		}
	}
	return saved
}

// Resume sets where the first Poll begins. A pattern that saved does not have
// goes on from one that it replaces, such as a mistyped one. Otherwise it is read
// from its files' ends, or else back over the window.
func (f *Follower) Resume(saved Saved, readBack bool, now time.Time) {
	byText := map[string]*pattern{}
	for _, p := range slices.Backward(f.patterns) {
		byText[p.text] = p
	}
	leftOff, replacing := saved.leftOff(byText)
	for _, p := range f.patterns {
		switch since, known := saved.Patterns[p.text]; {
		case known:
			p.since = since
		case replacing || readBack:
			p.since, p.readBack = leftOff, true
		default:
			p.since, p.atEnd = now.Unix(), true
		}
	}
	for _, position := range saved.Files {
		s := &stream{Position: position, pattern: byText[position.Pattern], active: now.Unix(), resumed: true}
		for _, p := range f.patterns {
			if s.pattern == nil && doublestar.PathMatchUnvalidated(p.text, s.Name) {
				s.pattern, s.Pattern = p, p.text
			}
		}
		if s.Done = s.Done || s.pattern == nil; !s.Done {
			f.lookBeside(s)
		}
		f.streams = append(f.streams, s)
	}
}

// leftOff returns the first second that the patterns which are not kept did not count.
func (s Saved) leftOff(kept map[string]*pattern) (second int64, dropped bool) {
	for text, since := range s.Patterns {
		if kept[text] == nil {
			second, dropped = max(second, since), true
		}
	}
	for _, position := range s.Files {
		if kept[position.Pattern] == nil && !position.Done {
			second = max(second, position.Drained+1)
		}
	}
	return second, dropped
}
