package follow

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	// absentSeconds is how long a log may be absent in the course of a rotation.
	absentSeconds = 5
	// maxFiles limits the open files that patterns match.
	maxFiles = 10_000
)

// scan expands the patterns, opens the files that are new, and gives up the claims that are no longer needed.
func (f *Follower) scan() {
	needed := make(map[claim]bool, len(f.streams))
	for _, s := range f.streams {
		s.match = unmatched
		if s.file != nil {
			needed[s.claim] = true
			s.pattern.seen = max(s.pattern.seen, s.active)
		}
	}
	var opened []*stream
	matched := 0
	for _, p := range f.patterns {
		needed[patternClaim(p)] = true
		for _, name := range f.expand(p) {
			s, isNew, err := f.streamOf(p, name, maxFiles-matched)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				f.cannotRead(name, err)
			}
			if s == nil {
				continue
			}
			if isNew {
				opened = append(opened, s)
				needed[s.claim] = true
			}
			if s.match == unmatched {
				matched++
			}
			s.noteMatch(name)
		}
	}
	f.claims.keepOnly(needed)
	f.assignToLogs(opened)
}

// expand returns a pattern's files, and reports it if that it has none is a fault.
func (f *Follower) expand(p *pattern) []string {
	names, err := Expand(p.text)
	if len(names) > 0 {
		p.seen = f.poll.now
	}
	mayBeAbsent := p.set.Optional || f.poll.now-p.seen <= absentSeconds
	excused := mayBeAbsent && errors.Is(err, ErrNoMatch)
	if err != nil && !excused {
		f.cannotRead(p.text, err)
	}
	return names
}

// streamOf returns the stream of a file that a pattern matches, and opens the file if there is room for it.
// It returns nil for a file that is not ours to open.
func (f *Follower) streamOf(p *pattern, name string, room int) (s *stream, isNew bool, err error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, false, err
	}
	if known := f.poll.open[idOf(name, info)]; known != nil {
		return known, false, nil
	}
	if !info.Mode().IsRegular() {
		return nil, false, ErrNotRegular
	}
	if room <= 0 {
		return nil, false, fmt.Errorf("%d files are open, which is the limit", maxFiles)
	}
	s, err = f.openMatched(p, name)
	return s, s != nil, err
}

func (f *Follower) openMatched(p *pattern, name string) (*stream, error) {
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	if !f.claims.take(fileClaim(path)) {
		p.since = f.poll.now // all that it has now is the other follower's to count
		f.log.Warn(name, fmt.Errorf(
			"%s: left to another agent on this machine, which follows it under the same prefix", name))
		return nil, nil
	}
	opened, err := openFile(path)
	if err != nil {
		return nil, err
	}
	if f.poll.open[opened.id] != nil { // it was renamed just now
		opened.close()
		return nil, nil
	}
	s := newStream(p, name, path, opened, f.poll.now)
	f.add(s)
	return s, nil
}

// assignToLogs makes new files with rotated names part of the log that they came from.
// Any other new file is a log, beside which rotated files may be.
func (f *Follower) assignToLogs(opened []*stream) {
	if len(opened) == 0 {
		return
	}
	nameByPath := make(map[string]string, len(f.streams))
	for _, s := range f.streams {
		nameByPath[s.Path] = s.Name
	}
	for _, s := range opened {
		path := unrotated(s.Path)
		name, isLog := nameByPath[path]
		if isLog && path != s.Path {
			s.joinLog(name, path)
			s.match = matchedElsewhere
		} else {
			f.lookBeside(s)
		}
	}
}

// Waiting reports whether other followers have all the logs. It claims those that are free.
func (f *Follower) Waiting() bool {
	waiting := len(f.patterns) > 0
	for _, p := range f.patterns {
		if f.claimFiles(p) {
			waiting = false
		}
	}
	return waiting
}

// claimFiles reports whether a pattern leaves us anything to follow, now or later.
func (f *Follower) claimFiles(p *pattern) bool {
	if !f.claims.take(patternClaim(p)) {
		return false
	}
	names, _ := Expand(p.text) // the first Poll reports it
	free := len(names) == 0
	for _, name := range names {
		path, err := filepath.EvalSymlinks(name)
		if err != nil || f.claims.take(fileClaim(path)) {
			free = true
		}
	}
	return free
}
