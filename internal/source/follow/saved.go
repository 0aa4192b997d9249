package follow

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Saved is what a follower needs to go on after a restart.
type Saved struct {
	// Patterns has, for each, the second before which its lines were not ours to count.
	Patterns map[string]int64 `json:"patterns"`
	Files    []Position       `json:"files"`
	// Since is the second before which no line is read back.
	Since int64 `json:"-"`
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
			p.since, p.readBack = max(leftOff, saved.Since), true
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
			if s.Head == 0 && !s.traceable() {
				f.lose(s.Name, errGone)
			}
		}
		f.streams = append(f.streams, s)
	}
}

// Shares reports whether the follower has any of the patterns that were saved.
func (f *Follower) Shares(saved Saved) bool {
	return slices.ContainsFunc(f.patterns, func(p *pattern) bool { _, ok := saved.Patterns[p.text]; return ok })
}

// Present reports whether the content of some position is on this machine, at its
// log's path or under a rotated name.
func (s Saved) Present() bool {
	buffer := make([]byte, max(headBytes, tailBytes))
	for _, position := range s.Files {
		for name := range position.kin {
			if file, err := openStream(name, Position{}, nil, 0); err == nil {
				found := file.Inode == position.Inode && position.Head == 0 ||
					position.Head != 0 && file.readHead(buffer) == position.Head && file.compare(&position, buffer) == same
				if file.close(); found {
					return true
				}
			}
		}
	}
	return false
}

// kin yields the file at a position's path, and those with names that derive from it.
func (p *Position) kin(yield func(name string, info fs.FileInfo) bool) {
	entries, _ := os.ReadDir(filepath.Dir(p.Path)) // if it cannot be listed, nothing is there for us
	for _, entry := range entries {
		name := filepath.Join(filepath.Dir(p.Path), entry.Name())
		if !entry.Type().IsRegular() || name != p.Path && !derived(name, p.Path) {
			continue
		}
		if info, err := entry.Info(); err == nil && !yield(name, info) {
			return
		}
	}
}

// traceable reports whether a file that was empty, and so has no content to be known by, is
// still here. It is taken to be if an older one is, since rotation deletes the oldest first.
func (p *Position) traceable() bool {
	for name, info := range p.kin {
		if idOf(name, info).inode == p.Inode || info.ModTime().Unix() <= p.Current {
			return true
		}
	}
	return false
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
