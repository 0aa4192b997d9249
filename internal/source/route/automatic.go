package route

import "net/http"

const (
	maxAutomaticBytes = 256
	// shortestHexID is longer than any word that has only the letters a to f.
	shortestHexID = 12
	uuidShape     = "123e4567-e89b-12d3-a456-426614174000"
)

// appendAutomatic appends a path with {id} in the place of each id.
func appendAutomatic(to, path []byte, status int) []byte {
	if status == http.StatusNotFound || !isAbsolute(path) {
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
	isNumber := len(segment) > 0
	for i, b := range segment {
		if isDigit(b) {
			continue
		}
		isNumber = false
		isDashOfUUID := b == '-' && len(segment) == len(uuidShape) && uuidShape[i] == '-'
		if !isHex(b) && !isDashOfUUID {
			return false
		}
	}
	return isNumber || len(segment) >= shortestHexID
}
