package route

import (
	"bytes"
	"net/http"
)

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
	for len(path) > 0 && len(to) < limit {
		end := bytes.IndexByte(path[1:], '/') + 1
		if end == 0 {
			end = len(path)
		}
		if isID(path[1:end]) {
			to = append(to, "/{id}"...)
		} else {
			to = append(to, path[:min(end, maxAutomaticBytes)]...)
		}
		path = path[end:]
	}
	return to[:min(len(to), limit)]
}

// isID knows a number, a UUID and long hexadecimal.
func isID(segment []byte) bool {
	decimal := len(segment) > 0
	for i, b := range segment {
		dash := len(segment) == 36 && b == '-' && (i == 8 || i == 13 || i == 18 || i == 23)
		if !dash && !isHex(b) {
			return false
		}
		decimal = decimal && b-'0' <= 9
	}
	return decimal || len(segment) >= shortestHexID
}
