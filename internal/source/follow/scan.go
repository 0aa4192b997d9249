package follow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// graceSeconds is how long a log may be absent in the course of a rotation.
	graceSeconds = 5
	maxFiles     = 10_000
	fileClaim    = "file "
)

// ErrNotRegular is for a pipe or a device, which has no position to resume from.
var ErrNotRegular = errors.New("not a regular file")

var errNoMatch = errors.New("no such file: check the path")

type pattern struct {
	text   string
	source *Source
	since  int64 // see Saved
	seen   int64 // when it last matched a file
	// One of these is set in the first Poll, unless the pattern was saved.
	atEnd, readBack bool
}

func newPattern(text string, source *Source) *pattern {
	if absolute, err := filepath.Abs(text); err == nil {
		text = absolute
	}
	return &pattern{text: text, source: source}
}

// Expand returns the files that a pattern matches, apart from compressed ones.
// With an error it returns those that could be found.
func Expand(pattern string) ([]string, error) {
	names, err := doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	if err != nil {
		names, _ = doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly())
	}
	if names = slices.DeleteFunc(names, Compressed); len(names) == 0 && err == nil {
		err = errNoMatch
		if info, statErr := os.Stat(pattern); statErr == nil && info.IsDir() {
			err = errors.New("it is a folder: add a pattern such as /*access.log")
		} else if statErr == nil {
			err = errors.New("a compressed file cannot be followed: use trailcount replay")
		}
	}
	return names, err
}

// Explain says who cannot read a log and, if it can, how to mend that.
func Explain(name string, err error) error {
	var inner *fs.PathError
	if errors.As(err, &inner) && inner.Path == name {
		err = inner.Err
	}
	if !errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("user %s cannot read %s: %w", userName(), name, err)
	}
	return fmt.Errorf("user %s cannot read %s: %w: add the user to the log's group (on Debian: usermod -aG adm %[1]s) and restart Telegraf", userName(), name, err)
}

var userName = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
})

func (f *Follower) trouble(name string, err error) {
	f.status.Unreadable++
	f.refused = f.refused || !errors.Is(err, errNoMatch)
	f.log.Warn(name, Explain(name, err))
}

func (f *Follower) openFiles() map[fileID]*stream {
	open := make(map[fileID]*stream, len(f.streams))
	for _, s := range f.streams {
		if s.content != nil {
			open[s.id] = s
		}
	}
	return open
}

// scan expands the patterns and opens the files that are new.
func (f *Follower) scan() {
	open, claimed, known := f.openFiles(), map[string]bool{}, len(f.streams)
	for _, s := range f.streams {
		if s.matched, s.current = false, false; s.content != nil {
			claimed[claimName(s.Path)], s.pattern.seen = true, max(s.pattern.seen, s.active)
		}
	}
	for _, p := range f.patterns {
		claimed[patternClaim(p)] = true
		names, err := Expand(p.text)
		if len(names) > 0 {
			p.seen = f.now
		}
		if err != nil && (!errors.Is(err, errNoMatch) || f.now-p.seen > graceSeconds) {
			f.trouble(p.text, err)
		}
		for _, name := range names {
			if err := f.match(p, name, open, claimed); err != nil && !errors.Is(err, fs.ErrNotExist) {
				f.trouble(name, err)
			}
		}
	}
	f.claims.keepOnly(claimed)
	if len(f.streams) > known {
		f.nameLogs(f.streams[known:])
	}
}

func (f *Follower) match(p *pattern, name string, open map[fileID]*stream, claimed map[string]bool) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	s := open[idOf(name, info)]
	if s == nil {
		path, err := filepath.EvalSymlinks(name)
		switch {
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return ErrNotRegular
		case len(open) >= maxFiles:
			return fmt.Errorf("%d files are open, which is the limit", maxFiles)
		}
		if claimed[claimName(path)] = true; !f.claims.take(claimName(path)) {
			// All that it has now is the other follower's to count.
			p.since = f.now
			f.log.Warn(name, fmt.Errorf("%s: left to another agent on this machine, which follows it under the same prefix", name))
			return nil
		}
		if s, err = openStream(path, Position{Pattern: p.text, Name: name, Path: path}, p, f.now); err != nil {
			return err
		}
		if open[s.id] != nil { // it was renamed just now
			s.close()
			return nil
		}
		open[s.id], f.streams = s, append(f.streams, s)
	}
	s.matched, s.current = true, s.current || name == s.Name
	return nil
}

// nameLogs makes new files with rotated names part of the log that they came from.
func (f *Follower) nameLogs(opened []*stream) {
	names := map[string]string{}
	for _, s := range f.streams {
		names[s.Path] = s.Name
	}
	for _, s := range opened {
		if path := unrotated(s.Path); path != s.Path && names[path] != "" {
			s.Path, s.Name, s.current = path, cmp.Or(names[path], s.Name), false
		} else {
			f.lookBeside(s)
		}
	}
}

// Waiting reports whether other followers have all the logs.
func (f *Follower) Waiting() bool {
	free := false
	for _, p := range f.patterns {
		if !f.claims.take(patternClaim(p)) {
			continue
		}
		names, _ := Expand(p.text)
		free = free || len(names) == 0
		for _, name := range names {
			path, err := filepath.EvalSymlinks(name)
			free = err != nil || f.claims.take(claimName(path)) || free
		}
	}
	return !free && len(f.patterns) > 0
}

func patternClaim(p *pattern) string { return "pattern " + p.text }
func claimName(path string) string   { return fileClaim + unrotated(path) }
