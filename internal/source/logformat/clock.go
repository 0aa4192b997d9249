package logformat

import (
	"bytes"
	"strconv"
	"time"
)

// unixMicros is a time in microseconds since 1970. It is 0 for none.
type unixMicros int64

const microsPerSecond = 1_000_000

func micros(second, fraction int64) unixMicros {
	return unixMicros(max(1, second)*microsPerSecond + fraction) // second 0 would be taken for none
}

// secondAfter returns the Unix second that is some nanoseconds later, or 0 if there is no time.
func (t unixMicros) secondAfter(nanos int64) int64 {
	if nanos > 0 && t != 0 {
		t += unixMicros(nanos / 1000)
	}
	return int64(uint64(t) / microsPerSecond)
}

// repeatedTime is some text that has a time in it, and that the next line is likely
// to repeat. Without it, a replay of combined lines takes a tenth more.
type repeatedTime struct {
	text  prefix
	stamp unixMicros
}

func (r *repeatedTime) remember(text []byte, stamp unixMicros) {
	if len(text) <= prefixBytes {
		r.text.set(text)
		r.stamp = stamp
	}
}

func (r *repeatedTime) canCompare(text []byte) bool { return r.stamp != 0 && r.text.canCompare(text) }

// clock reads the usual forms of time, and remembers the last since most lines repeat it.
// time.Parse would allocate a zone for each, and needs to be told the layout.
type clock struct {
	// last is the last time that had a zone, with the byte that ended it.
	last repeatedTime

	// dateAndTime is the text up to the seconds, which is all that repeats where a
	// fraction follows. It means asUTC in UTC, and asLocal in the machine's zone.
	dateAndTime    []byte
	asUTC, asLocal int64
}

// read reads a date or a Unix time at the start of text. The length is 0 if there is neither.
func (c *clock) read(text []byte) (t unixMicros, length int) {
	t, length = c.readDate(text)
	if length > 0 {
		return t, length
	}
	return readUnixTime(text)
}

// readDate reads "10/Mar/2025:12:00:00" or "2025-03-10T12:00:00" at the start of text,
// with any fraction and zone. No zone means the machine's. The length is 0 if there is no date.
func (c *clock) readDate(text []byte) (t unixMicros, length int) {
	if c.last.canCompare(text) && c.last.text.starts(firstBytes(text)) {
		return c.last.stamp, c.last.text.length - 1
	}
	return c.readNewDate(text)
}

func (c *clock) readNewDate(text []byte) (t unixMicros, length int) {
	sameSecond := len(c.dateAndTime) > 0 && bytes.HasPrefix(text, c.dateAndTime)
	if !sameSecond && !c.readDateAndTime(text) {
		return 0, 0
	}
	length = len(c.dateAndTime)
	fraction, fractionLength := readFraction(text[length:])
	length += fractionLength

	offset, zoneLength := readZone(text[length:])
	if zoneLength == 0 {
		return micros(c.asLocal, fraction), length
	}
	length += zoneLength
	t = micros(c.asUTC-offset, fraction)
	if fractionLength == 0 && length < len(text) {
		c.last.remember(text[:length+1], t)
	}
	return t, length
}

func (c *clock) readDateAndTime(text []byte) bool {
	const commonLog, iso = "10/Mar/2025:12:00:00", "2025-03-10T12:00:00"
	var t calendarTime
	switch {
	case len(text) >= len(commonLog) && text[2] == '/' && text[6] == '/':
		text = text[:len(commonLog)]
		t[day] = digits(text[:2])
		t[month] = monthNumber(text[3:6])
		t[year] = digits(text[7:11])
	case len(text) >= len(iso) && (text[4] == '-' || text[4] == '/') && text[7] == text[4]:
		text = text[:len(iso)]
		t[year] = digits(text[:4])
		t[month] = digits(text[5:7])
		t[day] = digits(text[8:10])
	default:
		return false
	}
	timeOfDay := text[len(text)-len("12:00:00"):]
	t[hour] = digits(timeOfDay[:2])
	t[minute] = digits(timeOfDay[3:5])
	t[second] = digits(timeOfDay[6:])
	if timeOfDay[2] != ':' || timeOfDay[5] != ':' || !t.isValid() {
		return false
	}
	c.dateAndTime = append(c.dateAndTime[:0], text...)
	c.asUTC = t.in(time.UTC).Unix()
	c.asLocal = t.in(time.Local).Unix()
	return true
}

// monthNumber returns the month, from 1, whose first three letters a name starts with, or 0.
func monthNumber(name []byte) int {
	const names = "janfebmaraprmayjunjulaugsepoctnovdec"
	for i := 0; i < len(names); i += 3 {
		if lower(name[0]) == names[i] && lower(name[1]) == names[i+1] && lower(name[2]) == names[i+2] {
			return i/3 + 1
		}
	}
	return 0
}

// readFraction reads the ".123" that text starts with, in millionths. The length is 0 if there is none.
func readFraction(text []byte) (millionths int64, length int) {
	if !startsWith(text, '.') || !startsWithDigit(text[1:]) {
		return 0, 0
	}
	millionths, length = readDecimals(text[1:])
	return millionths, 1 + length
}

// readDecimals reads the digits after a decimal point, in millionths.
func readDecimals(text []byte) (millionths int64, length int) {
	place := int64(microsPerSecond)
	for length < len(text) && isDigit(text[length]) {
		place /= 10
		millionths += place * int64(text[length]-'0')
		length++
	}
	return millionths, length
}

// readZone reads "Z", "+01:00" or "+0100", the last two also after a space. The length is 0 if there is none.
func readZone(text []byte) (offsetSeconds int64, length int) {
	if len(text) > 0 && lower(text[0]) == 'z' {
		return 0, 1
	}
	if startsWith(text, ' ') {
		text = text[1:]
		length = 1
	}
	end := len("+0100")
	if len(text) < end || (text[0] != '+' && text[0] != '-') {
		return 0, 0
	}
	if text[3] == ':' && len(text) > end {
		end = len("+01:00")
	}
	hours := digits(text[1:3])
	minutes := digits(text[end-2 : end])
	if hours < 0 || minutes < 0 {
		return 0, 0
	}
	offsetSeconds = int64(hours*3600 + minutes*60)
	if text[0] == '-' {
		offsetSeconds = -offsetSeconds
	}
	return offsetSeconds, length + end
}

// Between these, in 1973 and in 5138, a Unix time's unit can be told from its size.
const leastUnixSecond, tooManyUnixSeconds = 1e8, 1e11

// readUnixTime reads a Unix time in seconds, or in milli-, micro- or nanoseconds.
func readUnixTime(text []byte) (t unixMicros, length int) {
	whole, length := number(text)
	fraction, fractionLength := readFraction(text[length:])
	length += fractionLength

	hasExponent := length > 0 && length < len(text) && lower(text[length]) == 'e' && startsWithExponent(text[length:])
	if hasExponent { // 1.7416e+09, from older Caddy
		_, exponentLength := number(text[length+2:])
		length += 2 + exponentLength
		value, _ := strconv.ParseFloat(string(text[:length]), 64) // it is 0 for bad text, and refused below
		whole = int64(min(value, 1e18))
		fraction = 0
	}
	for whole >= tooManyUnixSeconds {
		fraction = whole%1000*1000 + fraction/1000
		whole /= 1000
	}
	if whole < leastUnixSecond {
		return 0, 0
	}
	return micros(whole, fraction), length
}
