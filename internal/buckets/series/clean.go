package series

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxTextBytes limits a name or a tag's value.
const maxTextBytes = 255

// IsClean reports whether [Clean] would leave the text as it is.
func IsClean[T string | []byte](text T) bool {
	if len(text) == 0 || len(text) > maxTextBytes {
		return false
	}
	for i := range len(text) {
		if !isSafeASCII[text[i]] {
			return !strings.ContainsFunc(string(text[i:]), isUnsafe)
		}
	}
	return true
}

// Clean makes text safe for line protocol and a terminal, by writing each byte
// of a backslash or an unprintable character as %XX and cutting it to 255 bytes.
func Clean(text string) string {
	if IsClean(text) {
		return text
	}
	if text == "" {
		return Unknown
	}
	var clean strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if isUnsafe(r) {
			size = 1
			piece = fmt.Sprintf("%%%02X", text[0])
		}
		if clean.Len()+len(piece) > maxTextBytes {
			break
		}
		clean.WriteString(piece)
		text = text[size:]
	}
	return clean.String()
}

// isSafeASCII says which bytes are safe characters by themselves.
var isSafeASCII = func() (safe [256]bool) {
	for r := range rune(utf8.RuneSelf) {
		safe[r] = !isUnsafe(r)
	}
	return safe
}()

func isUnsafe(r rune) bool {
	return r == '\\' || r == utf8.RuneError || !unicode.IsPrint(r)
}
