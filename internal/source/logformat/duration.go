package logformat

import (
	"math"
	"strconv"
	"time"
)

// longestDuration is far above any request, and far below a Unix time that is taken for one.
const longestDuration = 366 * 24 * time.Hour

var units = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "m": time.Minute, "h": time.Hour,
}

// duration reads the number of units that text starts with, such as "0.250",
// "2.5e-05" or HAProxy's "+20". It is -1 for "-", for a negative number and for
// an absurd one. The length is 0 if there is no number.
func duration(text []byte, unit time.Duration) (nanos int64, length int) {
	// Most are like nginx's 0.123.
	if len(text) >= 5 && text[1] == '.' && unit >= time.Microsecond && (len(text) == 5 || text[5] < '0') {
		if a, b, c, d := text[0]-'0', text[2]-'0', text[3]-'0', text[4]-'0'; max(a, b, c, d) <= 9 {
			return (int64(a)*1000 + int64(b)*100 + int64(c)*10 + int64(d)) * int64(unit/1000), 5
		}
	}
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		length = 1
	}
	start := length
	whole, n := number(text[start:])
	if length += n; n == 0 || text[start] == '-' {
		return -1, start
	}
	if nanos = whole * int64(unit); float64(whole)*float64(unit) > float64(longestDuration) {
		nanos = -1
	}
	if n = fraction(text[length:]); n > 0 {
		place := int64(unit)
		for _, b := range text[length+1 : length+n] {
			if place /= 10; nanos >= 0 {
				nanos += int64(b-'0') * place
			}
		}
		length += n
	}
	if rest := text[length:]; len(rest) > 2 && rest[0]|0x20 == 'e' && (rest[1] == '-' || rest[1] == '+') && isDigit(rest[2]) {
		_, n = number(rest[2:])
		length += 2 + n
		value, _ := strconv.ParseFloat(string(text[start:length]), 64)
		if nanos = -1; value*float64(unit) <= float64(longestDuration) {
			nanos = int64(math.Round(value * float64(unit)))
		}
	}
	if text[0] == '-' {
		nanos = -1
	}
	return nanos, length
}

// wholeDuration is like duration, for text that must hold nothing else.
func wholeDuration(text []byte, unit time.Duration) int64 {
	if nanos, n := duration(text, unit); n == len(text) {
		return nanos
	}
	return -1
}

// withUnit reads a duration that names its unit, such as "210ms" or "1m2.5s".
func withUnit(text []byte) (nanos int64, ok bool) {
	for len(text) > 0 && isDigit(text[0]) {
		_, start := duration(text, 1)
		end := start
		for end < len(text) && !isDigit(text[end]) {
			end++
		}
		unit := units[string(text[start:end])]
		if unit == 0 {
			return -1, false
		}
		part := wholeDuration(text[:start], unit)
		if nanos += part; part < 0 || nanos > int64(longestDuration) {
			return -1, true
		}
		if text = text[end:]; len(text) == 0 {
			return nanos, true
		}
	}
	return -1, false
}
