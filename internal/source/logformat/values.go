package logformat

import "bytes"

// maxDigits is as many as an int64 can have.
const maxDigits = 19

// span is where a value is in a line.
type span struct{ start, end int }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// isDigitOrDot also takes a slash, which lies between them, and which no number is then read past.
func isDigitOrDot(b byte) bool { return '.' <= b && b <= '9' }

// lower returns the lower case of an ASCII letter. What it makes of other bytes is no letter.
func lower(b byte) byte { return b | 0x20 }

func isLetter(b byte) bool { return 'a' <= lower(b) && lower(b) <= 'z' }

func isHexLetter(b byte) bool { return 'a' <= lower(b) && lower(b) <= 'f' }

// isSpace takes in tabs and other control characters.
func isSpace(b byte) bool { return b <= ' ' }

func startsWith(text []byte, b byte) bool { return len(text) > 0 && text[0] == b }

func startsWithDigit(text []byte) bool { return len(text) > 0 && isDigit(text[0]) }

// number reads the digits, or the "-" for none, that text starts with. It
// returns their length, which is 0 if there are none or too many.
func number(text []byte) (value int64, length int) {
	for _, b := range text {
		if !isDigit(b) {
			break
		}
		value = value*10 + int64(b-'0')
		length++
	}
	if length == 0 && startsWith(text, '-') {
		return 0, 1
	}
	if length > maxDigits || value < 0 { // so many digits wrap around at most once
		return 0, 0
	}
	return value, length
}

// digits returns the value of a few digits, or -1 if there is anything else among them.
func digits(text []byte) int {
	value := 0
	for _, b := range text {
		if !isDigit(b) {
			return -1
		}
		value = value*10 + int(b-'0')
	}
	return value
}

// threeDigits returns the value of the first three bytes of text, and whether they are digits.
func threeDigits(text []byte) (value int, ok bool) {
	hundreds := text[0] - '0'
	tens := text[1] - '0'
	ones := text[2] - '0'
	return 100*int(hundreds) + 10*int(tens) + int(ones), hundreds <= 9 && tens <= 9 && ones <= 9
}

// status is like number, for three digits. A request with no answer has "0", "-" or HAProxy's "-1".
func status(text []byte) (code, length int) {
	if len(text) >= 3 {
		code, ok := threeDigits(text)
		if ok && (len(text) == 3 || !isDigit(text[3])) {
			return code, 3
		}
	}
	switch {
	case len(text) >= 2 && string(text[:2]) == "-1":
		return 0, 2
	case startsWith(text, '-'), startsWith(text, '0') && !startsWithDigit(text[1:]):
		return 0, 1
	}
	return 0, 0
}

// earlySize returns the length of the "+512" that text starts with, or 0. With option
// logasap, HAProxy logs a request before its end, and marks so how much it has sent by then.
func earlySize(text []byte) (length int) {
	if !startsWith(text, '+') || !startsWithDigit(text[1:]) {
		return 0
	}
	_, length = number(text[1:])
	if length == 0 {
		return 0
	}
	return 1 + length
}

// closingQuote returns the index of the first quote that no backslash escapes, or -1.
func closingQuote(text []byte) int {
	i := bytes.IndexByte(text, '"')
	for i > 0 && isEscaped(text, i) {
		next := bytes.IndexByte(text[i+1:], '"')
		if next < 0 {
			return -1
		}
		i += 1 + next
	}
	return i
}

// stringEnd returns the index after the string whose opening quote is at i, or -1.
func stringEnd(line []byte, i int) int {
	length := closingQuote(line[i+1:])
	if length < 0 {
		return -1
	}
	return i + length + len(`""`)
}

// isEscaped reports whether an odd number of backslashes stands before the byte at i.
func isEscaped(text []byte, i int) bool {
	odd := false
	for ; i > 0 && text[i-1] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

// indexOrEnd returns the index of the first b, or len(text).
func indexOrEnd(text []byte, b byte) int {
	i := bytes.IndexByte(text, b)
	if i < 0 {
		return len(text)
	}
	return i
}

// indexEither returns the index of the first a or b, or len(text).
func indexEither(text []byte, a, b byte) int {
	for i, c := range text {
		if c == a || c == b {
			return i
		}
	}
	return len(text)
}

func firstWord(text []byte) []byte {
	for i, b := range text {
		if b == ' ' {
			return text[:i]
		}
	}
	return text
}

func afterWord(text []byte) []byte {
	return text[min(len(firstWord(text))+1, len(text)):]
}

// requestTarget returns the middle of "GET /a?b HTTP/1.1", which may have spaces.
func requestTarget(request []byte) []byte {
	target := afterWord(request)
	end := len(target) - len(" HTTP/1.1")
	if end >= 0 && startsWithProtocol(target[end:]) {
		return target[:end]
	}
	end = len(target) - len(" HTTP/2")
	if end >= 0 && startsWithProtocol(target[end:]) {
		return target[:end]
	}
	return target
}

const protocol = " HTTP/"

func startsWithProtocol(text []byte) bool {
	return len(text) >= len(protocol) && string(text[:len(protocol)]) == protocol
}

// splitURL returns the host, if there is one, and the path of a request's target.
// What is neither a path, a URL nor the "*" of OPTIONS has no path.
func splitURL(target []byte) (host, path []byte) {
	target = target[:indexOrEnd(target, '?')]
	target = target[:indexOrEnd(target, '#')]
	if startsWith(target, '/') || string(target) == "*" {
		return nil, target
	}
	_, rest, isURL := bytes.Cut(target, []byte("://"))
	if !isURL {
		return nil, nil
	}
	slash := bytes.IndexByte(rest, '/')
	if slash < 0 {
		return rest, rootPath
	}
	return rest[:slash], rest[slash:]
}

var rootPath = []byte("/")

func pathOf(target []byte) []byte {
	_, path := splitURL(target)
	return path
}
