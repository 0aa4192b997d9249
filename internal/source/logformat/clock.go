package logformat

import (
	"bytes"
	"strconv"
	"time"
)

// clock reads times, and remembers the last since most lines repeat it.
// time.Parse would allocate a zone for each, and needs to be told the layout.
type clock struct {
	// text is a time of some length, and the byte that ended it.
	text   prefix
	length int
	second int64
	// civil is the text up to the seconds, which is all that repeats where a
	// fraction follows. It means utc in UTC, and local in the machine's zone.
	civil      []byte
	utc, local int64
}

// any reads a date or a Unix time.
func (c *clock) any(text []byte) (second int64, length int) {
	if second, length = c.date(text); length > 0 {
		return second, length
	}
	return epoch(text)
}

// date reads "10/Mar/2025:12:00:00" or "2025-03-10T12:00:00" at the start of
// text, with any fraction and zone. No zone means the machine's. The length is
// 0 if there is no date.
func (c *clock) date(text []byte) (second int64, length int) {
	if c.length > 0 && len(text) > c.length && cap(text) >= prefixBytes && c.text.starts((*[prefixBytes]byte)(text[:prefixBytes])) {
		return c.second, c.length
	}
	if (len(c.civil) == 0 || !bytes.HasPrefix(text, c.civil)) && !c.readCivil(text) {
		return 0, 0
	}
	length = len(c.civil) + fraction(text[len(c.civil):])
	offset, n := zone(text[length:])
	if n == 0 {
		return max(1, c.local), length
	}
	second = max(1, c.utc-offset)
	if length += n; length < len(text) && length < prefixBytes {
		c.text.set(text[:length+1])
		c.length, c.second = length, second
	}
	return second, length
}

func (c *clock) readCivil(text []byte) bool {
	var year, month, day, length int
	switch {
	case len(text) >= 20 && text[2] == '/' && text[6] == '/':
		year, month, day, length = digits(text[7:11]), monthNumber(text[3:6]), digits(text[:2]), 12
	case len(text) >= 19 && (text[4] == '-' || text[4] == '/') && text[7] == text[4]:
		year, month, day, length = digits(text[:4]), digits(text[5:7]), digits(text[8:10]), 11
	default:
		return false
	}
	t := text[length:]
	hour, minute, sec := digits(t[:2]), digits(t[3:5]), digits(t[6:8])
	if t[2] != ':' || t[5] != ':' || min(year-1970, month-1, day-1, hour, minute, sec) < 0 || month > 12 || day > 31 || hour > 23 || max(minute, sec) > 60 {
		return false
	}
	c.civil = append(c.civil[:0], text[:length+8]...)
	c.utc = time.Date(year, time.Month(month), day, hour, minute, sec, 0, time.UTC).Unix()
	c.local = time.Date(year, time.Month(month), day, hour, minute, sec, 0, time.Local).Unix()
	return true
}

// digits returns the value of a few digits, or -1.
func digits(text []byte) (n int) {
	for _, b := range text {
		if !isDigit(b) {
			return -1
		}
		n = n*10 + int(b-'0')
	}
	return n
}

func monthNumber(name []byte) int {
	const names = "janfebmaraprmayjunjulaugsepoctnovdec"
	for i := 0; i < len(names); i += 3 {
		if name[0]|0x20 == names[i] && name[1]|0x20 == names[i+1] && name[2]|0x20 == names[i+2] {
			return i/3 + 1
		}
	}
	return 0
}

// fraction returns the length of the ".123" that text starts with.
func fraction(text []byte) (n int) {
	if len(text) < 2 || text[0] != '.' || !isDigit(text[1]) {
		return 0
	}
	for n = 2; n < len(text) && isDigit(text[n]); {
		n++
	}
	return n
}

// zone reads "Z", "+01:00" or " +0100".
func zone(text []byte) (offsetSeconds int64, length int) {
	if len(text) > 0 && text[0]|0x20 == 'z' {
		return 0, 1
	}
	if len(text) > 0 && text[0] == ' ' {
		text, length = text[1:], 1
	}
	if len(text) < 5 || text[0] != '+' && text[0] != '-' {
		return 0, 0
	}
	end := 5
	if text[3] == ':' && len(text) > 5 {
		end = 6
	}
	hours, minutes := digits(text[1:3]), digits(text[end-2:end])
	if hours < 0 || minutes < 0 {
		return 0, 0
	}
	if offsetSeconds = int64(hours*3600 + minutes*60); text[0] == '-' {
		offsetSeconds = -offsetSeconds
	}
	return offsetSeconds, length + end
}

// epoch reads a Unix time in seconds, or in milli-, micro- or nanoseconds.
func epoch(text []byte) (second int64, length int) {
	second, length = number(text)
	length += fraction(text[length:])
	if length > 0 && length+2 < len(text) && text[length]|0x20 == 'e' { // 1.7416e+09, from older Caddy
		_, n := number(text[length+2:])
		length += 2 + n
		value, _ := strconv.ParseFloat(string(text[:length]), 64)
		second = int64(min(value, 1e18))
	}
	for second >= 1e11 {
		second /= 1000
	}
	if second < 1e8 {
		return 0, 0
	}
	return second, length
}
