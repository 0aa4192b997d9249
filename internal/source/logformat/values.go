package logformat

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// number reads the digits, or the "-" for none, that text starts with. It
// returns their length, which is 0 if there are none or too many.
func number(text []byte) (value int64, length int) {
	for _, b := range text {
		if b -= '0'; b > 9 {
			break
		}
		value, length = value*10+int64(b), length+1
	}
	if length == 0 && len(text) > 0 && text[0] == '-' {
		return 0, 1
	}
	if length > 19 || value < 0 { // nineteen digits wrap around at most once
		return 0, 0
	}
	return value, length
}

// status is like number, for three digits, "0" or "-".
func status(text []byte) (code, length int) {
	if len(text) > 3 && isDigit(text[0]) && isDigit(text[1]) && isDigit(text[2]) && !isDigit(text[3]) {
		return int(text[0]-'0')*100 + int(text[1]-'0')*10 + int(text[2]-'0'), 3
	}
	value, length := number(text)
	if length != 3 && (length != 1 || value != 0) {
		return 0, 0
	}
	return int(value), length
}

func isDigit(b byte) bool { return b-'0' <= 9 }

func isLetter(b byte) bool { return (b|0x20)-'a' < 26 }

// closingQuote returns the index of the first quote that no backslash escapes, or -1.
func closingQuote(text []byte) int {
	for from := 0; ; {
		i := bytes.IndexByte(text[from:], '"')
		if i < 0 {
			return -1
		}
		if i += from; !escaped(text, i) {
			return i
		}
		from = i + 1
	}
}

func escaped(text []byte, i int) (odd bool) {
	for ; i > 0 && text[i-1] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

const everyByte = 0x0101010101010101

// marks returns a word whose lowest set bit is in the first of eight bytes that equals b.
func marks(eight uint64, b byte) uint64 {
	x := eight ^ everyByte*uint64(b)
	return (x - everyByte) &^ x & (everyByte << 7)
}

// indexEither returns the index of the first a or b, or len(text). On short text
// it is faster than even one call of bytes.IndexByte.
func indexEither(text []byte, a, b byte) (i int) {
	for ; i+8 <= len(text); i += 8 {
		eight := binary.LittleEndian.Uint64(text[i:])
		if m := marks(eight, a) | marks(eight, b); m != 0 {
			return i + bits.TrailingZeros64(m)/8
		}
	}
	if i > 0 { // the last eight, some of them again
		eight := binary.LittleEndian.Uint64(text[len(text)-8:])
		return len(text) - 8 + bits.TrailingZeros64(marks(eight, a)|marks(eight, b))/8
	}
	for i < len(text) && text[i] != a && text[i] != b {
		i++
	}
	return i
}

func firstWord(text []byte) []byte {
	for i, b := range text {
		if b == ' ' {
			return text[:i]
		}
	}
	return text
}

func afterWord(text []byte) []byte { return text[min(len(firstWord(text))+1, len(text)):] }

// requestTarget returns the middle of "GET /a?b HTTP/1.1", which may have spaces.
func requestTarget(request []byte) []byte {
	target := request[min(indexEither(request, ' ', ' ')+1, len(request)):]
	if i := len(target) - len(" HTTP/1.1"); i >= 0 && string(target[i:i+6]) == " HTTP/" {
		return target[:i]
	}
	if i := len(target) - len(" HTTP/2"); i >= 0 && string(target[i:i+6]) == " HTTP/" {
		return target[:i]
	}
	return target
}

// splitURL returns the host, if there is one, and the path of a request's target.
// What is neither a path, a URL nor the "*" of OPTIONS has no path.
func splitURL(target []byte) (host, path []byte) {
	target = target[:indexEither(target, '?', '#')]
	if len(target) > 0 && target[0] == '/' || string(target) == "*" {
		return nil, target
	}
	_, rest, isURL := bytes.Cut(target, []byte("://"))
	if !isURL {
		return nil, nil
	}
	if i := bytes.IndexByte(rest, '/'); i >= 0 {
		return rest[:i], rest[i:]
	}
	return rest, target[len(target)-len(rest)-1:][:1]
}

func pathOf(target []byte) []byte {
	_, path := splitURL(target)
	return path
}

// isDotted reports whether eight bytes all lie between "." and "9", as in an IPv4 address.
func isDotted(eight uint64) bool {
	return ((eight-everyByte*'.')|(everyByte*'9'-eight))&(everyByte<<7) == 0
}

// clientOf returns the first address of a list, without its port or brackets.
func clientOf(text []byte) []byte {
	if n := len(text); n >= 8 && n <= 16 && isDotted(binary.LittleEndian.Uint64(text)) && isDotted(binary.LittleEndian.Uint64(text[n-8:])) {
		return text
	}
	if len(text) > 0 && text[0] == '"' {
		text = bytes.Trim(text, `"`)
	}
	text = text[:indexEither(text, ',', ' ')]
	if len(text) == 0 || string(text) == "-" {
		return nil
	}
	if text[0] == '[' {
		text, _, _ = bytes.Cut(text[1:], []byte("]"))
	} else if i := bytes.IndexByte(text, ':'); i >= 0 && bytes.IndexByte(text[i+1:], ':') < 0 {
		text = text[:i]
	}
	return text
}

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
		to, text = append(to, text[:i]...), text[i:]
		if k := bytes.IndexByte([]byte(`"\/bfnrt`), text[1]); k >= 0 {
			to, text = append(to, "\"\\/\b\f\n\r\t"[k]), text[2:]
		} else if b := hexEscape(text, 'x', 2); b >= 0 {
			to, text = append(to, byte(b)), text[4:]
		} else if r := hexEscape(text, 'u', 4); r >= 0 {
			text = text[6:]
			if pair := utf16.DecodeRune(r, hexEscape(text, 'u', 4)); pair != utf8.RuneError {
				r, text = pair, text[6:]
			}
			to = utf8.AppendRune(to, r)
		} else {
			to, text = append(to, '\\'), text[1:]
		}
	}
}

// hexEscape returns the value of the backslash, letter and digits that text starts with, or -1.
func hexEscape(text []byte, letter byte, digits int) (r rune) {
	if len(text) < 2+digits || text[0] != '\\' || text[1] != letter {
		return -1
	}
	for _, b := range text[2 : 2+digits] {
		switch {
		case isDigit(b):
			r = r<<4 | rune(b-'0')
		case (b|0x20)-'a' < 6:
			r = r<<4 | rune((b|0x20)-'a'+10)
		default:
			return -1
		}
	}
	return r
}

const prefixBytes = 32

// prefix is some text that is compared with no call or loop. That loads 32 bytes,
// which may reach past a line into its buffer, and masks those that do not matter.
type prefix struct{ words, masks [prefixBytes / 8]uint64 }

func (p *prefix) set(text []byte) {
	*p = prefix{}
	for i, b := range text {
		p.words[i/8] |= uint64(b) << (i % 8 * 8)
		p.masks[i/8] |= 0xff << (i % 8 * 8)
	}
}

func (p *prefix) starts(text *[prefixBytes]byte) bool {
	return binary.LittleEndian.Uint64(text[:])&p.masks[0] == p.words[0] && binary.LittleEndian.Uint64(text[8:])&p.masks[1] == p.words[1] &&
		binary.LittleEndian.Uint64(text[16:])&p.masks[2] == p.words[2] && binary.LittleEndian.Uint64(text[24:])&p.masks[3] == p.words[3]
}
