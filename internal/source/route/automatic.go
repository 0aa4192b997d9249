package route

import "net/http"

const (
	maxAutomaticBytes = 256
	// shortestHexID is longer than any word that has only the letters a to f.
	shortestHexID = 12
)

func appendAutomatic(to, path []byte, status int) []byte {
	if status == http.StatusNotFound || len(path) == 0 || path[0] != '/' {
		return append(to, Unmatched...)
	}
	limit := len(to) + maxAutomaticBytes
	// The path is copied up to each id, and not segment by segment.
	copied := 0
	for slash := 0; slash < len(path) && len(to)+slash-copied < limit; {
		end := slash + 1
		for end < len(path) && path[end] != '/' {
			end++
		}
		if isID(path[slash+1 : end]) {
			to = append(to, path[copied:slash]...)
			to = append(to, "/{id}"...)
			copied = end
		}
		slash = end
	}
	to = append(to, path[copied:min(len(path), copied+maxAutomaticBytes)]...)
	return to[:min(len(to), limit)]
}

// isID knows a number, a UUID and long hexadecimal.
func isID(segment []byte) bool {
	if len(segment) < shortestHexID {
		return len(segment) > 0 && isNumber(segment)
	}
	for i, b := range segment {
		isUUIDDash := b == '-' && len(segment) == 36 && (i == 8 || i == 13 || i == 18 || i == 23)
		if !isUUIDDash && !isHex(b) {
			return false
		}
	}
	return true
}

func isNumber(segment []byte) bool {
	for _, b := range segment {
		if b < '0' || b > '9' {
			return false
		}
	}
	return true
}
