package logformat

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The letters that JSON has after a backslash, and what each stands for.
const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

// unescaped decodes the inside of a JSON string into memory that lasts for this line.
func (p *Parser) unescaped(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	start := len(p.decoded)
	p.decoded = appendUnescaped(p.decoded, text)
	return p.decoded[start:]
}

// appendUnescaped decodes the inside of a JSON string, and the \x22 that nginx
// writes without escape=json. It keeps a bad escape as it is.
func appendUnescaped(to, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 || i == len(text)-1 {
			return append(to, text...)
		}
		to = append(to, text[:i]...)
		to, text = appendEscape(to, text[i:])
	}
}

// appendEscape decodes the escape that text starts with, and returns the text after it.
func appendEscape(to, text []byte) (decoded, rest []byte) {
	letter := strings.IndexByte(escapeLetters, text[1])
	if letter >= 0 {
		return append(to, escapedBytes[letter]), text[2:]
	}
	b, rest, ok := cutHexEscape(text, 'x', 2)
	if ok {
		return append(to, byte(b)), rest
	}
	r, rest, ok := cutHexEscape(text, 'u', 4)
	if !ok {
		return append(to, '\\'), text[1:]
	}
	second, afterPair, _ := cutHexEscape(rest, 'u', 4)
	pair := utf16.DecodeRune(r, second)
	if pair != utf8.RuneError {
		return utf8.AppendRune(to, pair), afterPair
	}
	return utf8.AppendRune(to, r), rest
}

// cutHexEscape reads the backslash, the letter and the hexadecimal digits that text starts with.
func cutHexEscape(text []byte, letter byte, digits int) (value rune, rest []byte, ok bool) {
	end := 2 + digits
	if len(text) < end || text[0] != '\\' || text[1] != letter {
		return 0, nil, false
	}
	for _, b := range text[2:end] {
		switch {
		case isDigit(b):
			value = value*16 + rune(b-'0')
		case isHexLetter(b):
			value = value*16 + rune(lower(b)-'a'+10)
		default:
			return 0, nil, false
		}
	}
	return value, text[end:], true
}
