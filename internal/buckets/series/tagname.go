package series

import (
	"fmt"
	"slices"
	"strings"
)

var (
	// reserved are the names that points of counts use for their own tags and fields.
	reserved = []string{
		"prefix", "origin", "counter", "window", "host", "time", "sum", "rate", "seconds", "hosts", "missing",
	}
	// reservedEverywhere has those of latency and periods too.
	reservedEverywhere = slices.Concat([]string{"period", "count"}, reserved)
)

// isTagName reports whether a name can split counts.
func isTagName(name string) bool {
	taken := strings.HasPrefix(name, "_") || strings.HasPrefix(name, "sum_") || slices.Contains(reserved, name)
	return IsClean(name) && !taken
}

// ValidateTagName checks a name that is to split latency and periods too, which
// have more names of their own than [New] refuses.
func ValidateTagName(name string) error {
	likeLatencyField := strings.HasPrefix(name, "within_") || strings.HasSuffix(name, "_ms")
	if !isTagName(name) || slices.Contains(reservedEverywhere, name) || likeLatencyField {
		return fmt.Errorf(
			"tag name %.80q must be printable text, and not _…, sum_…, within_…, …_ms or one of %v",
			name, reservedEverywhere)
	}
	return nil
}
