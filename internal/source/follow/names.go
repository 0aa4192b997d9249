package follow

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/trailcount/trailcount/internal/source/unpack"
)

// separators may stand between a log's name and what rotation adds to it.
const separators = "._-"

// rotatedNames are access.log.1, access.log-20250310, access.1.log and access-2025-03-10T12-00-00.000.log,
// but not access-8080.log. Their two groups together are the log's name.
var rotatedNames = []*regexp.Regexp{
	regexp.MustCompile(`^(.*?[^\d./\\_-])(?:\.\d{1,3}|[._-]\d{4}-?\d\d-?\d\d[\dT._-]*)()$`),
	regexp.MustCompile(`^(.*?)(?:\.\d{1,2}|[._-]\d{4}-?\d\d-?\d\d[\dT._-]*(?:size|time)?)(\.[a-z]+)$`),
}

// unrotated returns the path that a file had before it was rotated, going by its name.
func unrotated(path string) string {
	dir, name := filepath.Split(path)
	name = unpack.TrimSuffix(name)
	for _, rotated := range rotatedNames {
		if groups := rotated.FindStringSubmatch(name); groups != nil {
			return dir + groups[1] + groups[2]
		}
	}
	return path
}

// possibleOriginals returns the paths of the logs that a file could be a copy of, going by its name.
// For access.log.bak, they are access and access.log.
func possibleOriginals(path string) []string {
	dir, name := filepath.Split(path)
	var originals []string
	for i := 1; i < len(name); i++ {
		if strings.IndexByte(separators, name[i]) >= 0 {
			originals = append(originals, dir+name[:i])
		}
	}
	if log := unrotated(path); !strings.HasPrefix(path, log) {
		originals = append(originals, log)
	}
	return originals
}

// namedAfter reports whether a file's name could be that of a copy of a log.
func namedAfter(file, log string) bool {
	if file == log {
		return false
	}
	suffix, extends := strings.CutPrefix(file, log)
	if extends && strings.IndexByte(separators, suffix[0]) >= 0 {
		return true
	}
	return unrotated(file) == log
}

// rotatedFrom is stricter than namedAfter: the name is one that rotation gives.
func rotatedFrom(file, log string) bool {
	if unrotated(file) == log {
		return true
	}
	// By itself, log2.1 does not look rotated.
	suffix, extends := strings.CutPrefix(file, log)
	return extends && unrotated("log"+suffix) == "log"
}
