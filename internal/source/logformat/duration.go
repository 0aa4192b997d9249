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

// duration reads the number of units that text starts with, such as "0.250" or
// "2.5e-05". It is -1 for "-", for a negative number and for an absurd one. The
// length is 0 if there is no number.
func duration(text []byte, unit time.Duration) (nanos int64, length int) {
	if !startsWithDigit(text) {
		return signedDuration(text, unit)
	}
	whole, length := number(text)
	if length == 0 {
		return -1, 0
	}
	nanos = whole * int64(unit)
	if length+1 < len(text) && text[length] == '.' && isDigit(text[length+1]) {
		length++
		place := uint64(unit)
		for _, b := range text[length:] {
			if !isDigit(b) {
				break
			}
			place /= 10
			nanos += int64(b-'0') * int64(place)
			length++
		}
	}
	if length < len(text) && lower(text[length]) == 'e' && startsWithExponent(text[length:]) {
		return scientificDuration(text, length, unit)
	}
	if float64(whole)*float64(unit) > float64(longestDuration) {
		return -1, length
	}
	return nanos, length
}

// signedDuration is duration for text that does not start with a digit.
func signedDuration(text []byte, unit time.Duration) (nanos int64, length int) {
	negative := startsWith(text, '-')
	if !negative && !startsWith(text, '+') {
		return -1, 0
	}
	if !startsWithDigit(text[1:]) {
		return -1, 1
	}
	nanos, length = duration(text[1:], unit)
	if negative {
		nanos = -1
	}
	return nanos, 1 + length
}

// startsWithExponent is for text that starts with an "e".
func startsWithExponent(text []byte) bool {
	return len(text) > 2 && (text[1] == '-' || text[1] == '+') && isDigit(text[2])
}

// scientificDuration is duration for a number whose "e" is at an index.
func scientificDuration(text []byte, exponentAt int, unit time.Duration) (nanos int64, length int) {
	_, exponentLength := number(text[exponentAt+2:])
	length = exponentAt + 2 + exponentLength
	value, err := strconv.ParseFloat(string(text[:length]), 64)
	if err != nil || value*float64(unit) > float64(longestDuration) {
		return -1, length
	}
	return int64(math.Round(value * float64(unit))), length
}

// wholeDuration is like duration, for text that must hold nothing else.
func wholeDuration(text []byte, unit time.Duration) int64 {
	// Most are like nginx's 0.123, which needs no general parsing.
	if len(text) == len("0.123") && text[1] == '.' && isDigit(text[0]) && unit == time.Second {
		millis, ok := threeDigits(text[2:])
		if ok {
			return int64(text[0]-'0')*int64(time.Second) + int64(millis)*int64(time.Millisecond)
		}
	}
	nanos, length := duration(text, unit)
	if length != len(text) {
		return -1
	}
	return nanos
}

// durationWithUnit reads a duration that names its unit, such as "210ms" or "1m2.5s".
// Unlike time.ParseDuration, it allocates nothing.
func durationWithUnit(text []byte) (nanos int64, ok bool) {
	for startsWithDigit(text) {
		_, numberEnd := duration(text, time.Nanosecond)
		unitEnd := numberEnd
		for unitEnd < len(text) && !isDigit(text[unitEnd]) {
			unitEnd++
		}
		unit, known := units[string(text[numberEnd:unitEnd])]
		if !known {
			return -1, false
		}
		part := wholeDuration(text[:numberEnd], unit)
		nanos += part
		if part < 0 || nanos > int64(longestDuration) {
			return -1, true
		}
		text = text[unitEnd:]
		if len(text) == 0 {
			return nanos, true
		}
	}
	return -1, false
}

// isWholeNumber reports whether text is digits and nothing else.
func isWholeNumber(text []byte) bool {
	_, length := number(text)
	return startsWithDigit(text) && length == len(text)
}

// decimalsOf returns how many digits a number has after its point, or -1 if text is not a number.
func decimalsOf(text []byte) int {
	if startsWith(text, '-') || startsWith(text, '+') {
		text = text[1:]
	}
	decimals := -1
	for i, b := range text {
		if b == '.' && i > 0 && decimals < 0 {
			decimals = len(text) - i - 1
		} else if !isDigit(b) {
			return -1
		}
	}
	if len(text) == 0 || decimals == 0 {
		return -1
	}
	return max(decimals, 0)
}
