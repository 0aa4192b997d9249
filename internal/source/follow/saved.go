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
	// Unsearched has the paths of the logs whose rotated files have not all been opened yet, and for each
	// the second from which those may have unread lines. That is 0 for a log that was being read back.
	Unsearched map[string]int64 `json:"unsearched,omitempty"`
	// Since is the second before which no line is read back.
	Since int64 `json:"-"`
}

// Position is a place in some content. Times are Unix seconds.
type Position struct {
	Pattern string `json:"pattern"`
	// Name is the log as the pattern matched it, and Path the same without links.
	// The content may since have been rotated to another name.
	Name  string `json:"name"`
	Path  string `json:"path"`
	Inode uint64 `json:"inode"`

	// Head is a hash of the first line, or 0 until the content has been
	// identified. Tail is a hash of the bytes before Offset.
	Head   uint64 `json:"head"`
	Tail   uint64 `json:"tail"`
	Offset int64  `json:"offset"`
	// Skipping is set inside a line that is too long.
	Skipping bool `json:"skipping,omitempty"`

	// Drained is when the content was last seen fully read, and Current when that
	// was last so while it was at Path.
	Drained int64 `json:"drained"`
	Current int64 `json:"current"`
	// Since is the stamp of the oldest line that counts, until the first drain.
	Since int64 `json:"since,omitempty"`
	// Late is how many of the last lines in a row were late, up to a few.
	Late int `json:"late,omitempty"`
	// Done is set once no more is expected.
	Done bool `json:"done,omitempty"`
}

func (p *Position) identified() bool { return p.Head != 0 }

// Save returns the positions that go with all that has been counted.
func (f *Follower) Save() Saved {
	saved := Saved{Patterns: map[string]int64{}, Unsearched: map[string]int64{}}
	for _, p := range f.patterns {
		saved.Patterns[p.text] = p.since
	}
	for _, s := range f.streams {
		if s.identified() || s.match == atPath {
			saved.Files = append(saved.Files, s.Position)
		}
	}
	for path, pending := range f.searches {
		if pending.state.unfinished() && pending.floor != unknownFloor {
			saved.Unsearched[path] = pending.floor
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
		since, known := saved.Patterns[p.text]
		switch {
		case known:
			p.since = since
		case replacing || readBack:
			p.since = max(leftOff, saved.Since)
			p.start = startByReadingBack
		default:
			p.since = now.Unix()
			p.start = startAtEnds
		}
	}

	listed := folders{}
	for _, position := range saved.Files {
		p := byText[position.Pattern]
		if p == nil {
			p = f.firstPatternFor(position.Name)
		}
		f.resumePosition(position, p, listed, now.Unix())
	}
	for path, floor := range saved.Unsearched {
		if pending := f.searches[path]; pending != nil {
			pending.floor = floor
		}
	}
}

// firstPatternFor returns nil if no pattern matches a name.
func (f *Follower) firstPatternFor(name string) *pattern {
	for _, p := range f.patterns {
		if doublestar.PathMatchUnvalidated(p.text, name) {
			return p
		}
	}
	return nil
}

// resumePosition has a position's content sought, unless it is done or has no pattern any more.
func (f *Follower) resumePosition(position Position, p *pattern, listed folders, now int64) {
	s := &stream{Position: position, pattern: p, active: now, resumed: true}
	f.streams = append(f.streams, s)
	if p == nil {
		s.Done = true
		return
	}
	s.Pattern = p.text
	if s.Done {
		return
	}
	f.lookBeside(s)
	if !s.identified() && !s.isTraceable(listed) {
		f.lose(s.Name, now, errGone)
	}
}

// isTraceable reports whether a file that was empty, and so has no content to be known by, is
// still here. It is taken to be if an older one is, since rotation deletes the oldest first.
func (p *Position) isTraceable(listed folders) bool {
	for e := range listed.family(p.Path) {
		if e.id().inode == p.Inode || e.modified() <= p.Current {
			return true
		}
	}
	return false
}

// leftOff returns the first second that the patterns which are not kept did not count.
func (s Saved) leftOff(kept map[string]*pattern) (second int64, dropped bool) {
	for text, since := range s.Patterns {
		if kept[text] == nil {
			second = max(second, since)
			dropped = true
		}
	}
	for _, position := range s.Files {
		if kept[position.Pattern] == nil && !position.Done {
			second = max(second, position.Drained+1)
		}
	}
	return second, dropped
}

// Shares reports whether the follower has any of the patterns that were saved.
func (f *Follower) Shares(saved Saved) bool {
	return slices.ContainsFunc(f.patterns, func(p *pattern) bool {
		_, shared := saved.Patterns[p.text]
		return shared
	})
}

// Present reports whether the content of some position is on this machine, at its
// log's path or under a rotated name.
func (s Saved) Present() bool {
	buffer := make([]byte, max(headBytes, tailBytes))
	listed := folders{}
	for _, position := range s.Files {
		for e := range listed.family(position.Path) {
			if position.isIn(e, buffer) {
				return true
			}
		}
	}
	return false
}

// isIn reports whether a file has the position's content.
func (p *Position) isIn(e entry, buffer []byte) bool {
	if !p.identified() {
		return e.id().inode == p.Inode
	}
	opened, err := openFile(e.path)
	if err != nil {
		return false
	}
	defer opened.close()
	return opened.has(p, buffer)
}
