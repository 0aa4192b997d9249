package follow

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/trailcount/trailcount/internal/source/unpack"
)

// maxAlternatives limits the paths that a pattern's {a,b} groups spell out, since each is tried every second.
const maxAlternatives = 10_000

var (
	// ErrNotRegular is for a pipe or a device, which has no position to resume from.
	ErrNotRegular = errors.New("not a regular file")
	// ErrNoMatch is for a pattern that matches nothing.
	ErrNoMatch = errors.New("no such file: check the path")
)

// startMode says where the files are read from that a pattern has in the first Poll.
type startMode int

const (
	// startAsKnown is for a pattern that was saved, and for every pattern after the first Poll.
	startAsKnown startMode = iota
	startAtEnds
	startByReadingBack
)

// pattern is one entry of the option files.
type pattern struct {
	text  string
	set   *FileSet
	start startMode
	// since is the second before which its lines are not ours to count.
	since int64
	// seen is when it last matched a file.
	seen int64
}

func newPattern(text string, set *FileSet) *pattern {
	if absolute, err := filepath.Abs(text); err == nil {
		text = absolute
	}
	return &pattern{text: text, set: set}
}

// ValidatePattern checks one entry of the option files.
func ValidatePattern(pattern string) error {
	if pattern == "" || !doublestar.ValidatePathPattern(pattern) {
		return fmt.Errorf("files: %q is not a path or a valid pattern", pattern)
	}
	if alternatives(filepath.ToSlash(pattern)) > maxAlternatives {
		return fmt.Errorf("files: the {a,b} groups of %.80q spell out more than %d paths, which is the limit: use *",
			pattern, maxAlternatives)
	}
	return nil
}

// alternatives returns how many paths a valid pattern's groups spell out. It stops counting just past the limit.
func alternatives(pattern string) int {
	// A group has so many paths in its finished choices, and so many in the choice that is being read.
	type group struct{ finished, current int }
	var outer []group
	inner := group{current: 1}
	inClass := false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inClass:
			inClass = c != ']'
		case c == '[':
			inClass = true
		case c == '{':
			outer = append(outer, inner)
			inner = group{current: 1}
		case c == ',' && len(outer) > 0:
			inner = group{finished: min(inner.finished+inner.current, maxAlternatives+1), current: 1}
		case c == '}' && len(outer) > 0:
			paths := inner.finished + inner.current
			inner = outer[len(outer)-1]
			outer = outer[:len(outer)-1]
			inner.current = min(inner.current*paths, maxAlternatives+1)
		}
	}
	return inner.current
}

// Expand returns the files that a pattern matches, apart from packed ones.
// With an error it returns those that could be found.
func Expand(pattern string) ([]string, error) {
	names, err := doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	if err != nil {
		names, _ = doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly()) // the first error is returned
	}
	names = slices.DeleteFunc(names, unpack.HasSuffix)
	if len(names) == 0 && err == nil {
		return nil, whyNoMatch(pattern)
	}
	return names, err
}

func whyNoMatch(pattern string) error {
	info, err := os.Stat(pattern)
	switch {
	case err != nil:
		return ErrNoMatch
	case info.IsDir():
		return errors.New("it is a folder: add a pattern such as /*access.log")
	default:
		return errors.New("a compressed file cannot be followed: use trailcount replay")
	}
}

// Explain says who cannot read a log and, if it can, how to mend that.
func Explain(name string, err error) error {
	var inner *fs.PathError
	if errors.As(err, &inner) && inner.Path == name {
		err = inner.Err
	}
	advice := ""
	switch {
	case errors.Is(err, fs.ErrPermission):
		advice = fmt.Sprintf(": add the user to the log's group (on Debian: usermod -aG adm %s) and restart Telegraf",
			userName())
	case errors.Is(err, syscall.EMFILE):
		advice = ": allow Telegraf 3 open files for each log (with systemd: LimitNOFILE)"
	}
	return fmt.Errorf("user %s cannot read %s: %w%s", userName(), name, err, advice)
}

var userName = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
})
