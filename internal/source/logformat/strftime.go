package logformat

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

// timeLayout is a strftime layout, as Apache, Envoy and HAProxy take them. The
// libraries that parse these need to be given the whole time and nothing else. Here a
// layout must find its own end in a line, and may be only one piece of a time.
type timeLayout struct {
	elements []timeElement
	parts    partSet
}

// timeElement is a conversion such as %d, or some literal text.
type timeElement struct {
	notation notation
	part     timePart
	// width is the most digits that it has.
	width   int
	literal string
}

// notation is how an element is written.
type notation uint8

const (
	asLiteral     notation = iota
	asNumber               // padded with zeros, spaces or nothing
	asDecimals             // the digits after a point
	asAnyFraction          // a point and digits, or nothing
	asMonthName
	asWeekdayName
	asAMOrPM
	asOffset
	asZoneName
)

const anyWidth = 18

// conversions has the letters that may follow a %.
var conversions = map[string]timeElement{
	"Y": {notation: asNumber, part: year, width: 4},
	"C": {notation: asNumber, part: century, width: 2},
	"y": {notation: asNumber, part: yearOfCentury, width: 2},
	"G": {notation: asNumber, part: isoYear, width: 4},
	"g": {notation: asNumber, part: isoYearOfCentury, width: 2},
	"m": {notation: asNumber, part: month, width: 2},
	"d": {notation: asNumber, part: day, width: 2},
	"j": {notation: asNumber, part: dayOfYear, width: 3},
	"V": {notation: asNumber, part: isoWeek, width: 2},
	"U": {notation: asNumber, part: weekFromSunday, width: 2},
	"W": {notation: asNumber, part: weekFromMonday, width: 2},
	"u": {notation: asNumber, part: weekday, width: 1},
	"H": {notation: asNumber, part: hour, width: 2},
	"I": {notation: asNumber, part: hourOf12, width: 2},
	"M": {notation: asNumber, part: minute, width: 2},
	"S": {notation: asNumber, part: second, width: 2},
	"s": {notation: asNumber, part: unixSecond, width: 10},
	"f": {notation: asDecimals, part: microsecond, width: anyWidth},
	"b": {notation: asMonthName, part: month},
	"a": {notation: asWeekdayName, part: weekday},
	"p": {notation: asAMOrPM, part: afternoon},
	"z": {notation: asOffset, part: zoneOffset},
	"Z": {notation: asZoneName, part: zoneName},
	"t": {literal: "\t"},
	"%": {literal: "%"},
}

// shorthands are the letters that stand for other ones, in the C locale.
var shorthands = map[string]string{
	"F": "%Y-%m-%d", "D": "%m/%d/%y", "x": "%m/%d/%y", "v": "%d-%b-%Y",
	"T": "%H:%M:%S", "X": "%H:%M:%S", "R": "%H:%M", "r": "%I:%M:%S %p",
	"c": "%a %b %d %H:%M:%S %Y", "+": "%a %b %d %H:%M:%S %Z %Y",
	"e": "%d", "k": "%H", "l": "%I", "w": "%u", "B": "%b", "h": "%b", "A": "%a", "P": "%p",
}

// conversion matches glibc's flags and width, a modifier with the precision that Envoy allows, and the letter.
var conversion = regexp.MustCompile(`^%[-_0^#]*(\d{0,2})(E[\d*]*|O|:*)(.)`)

// parseTimeLayout returns nil if a layout has a conversion that is not known.
func parseTimeLayout(text string) *timeLayout {
	layout := new(timeLayout)
	if !layout.add(text) {
		return nil
	}
	return layout
}

func (l *timeLayout) add(text string) (ok bool) {
	for text != "" {
		match := conversion.FindStringSubmatch(text)
		if match == nil {
			l.addElement(timeElement{literal: text[:1]})
			text = text[1:]
			continue
		}
		width, _ := strconv.Atoi(match[1]) // 0 if there is none
		if !l.addConversion(width, match[2], match[3]) {
			return false
		}
		text = text[len(match[0]):]
	}
	return true
}

func (l *timeLayout) addConversion(width int, modifier, letter string) (ok bool) {
	if modifier == "E" && letter == "T" { // Envoy's T between a date and a time
		return l.add("T")
	}
	longhand, isShorthand := shorthands[letter]
	if isShorthand {
		return l.add(longhand)
	}
	if letter == "N" { // HAProxy's name for %f
		letter = "f"
	}
	element, known := conversions[letter]
	if !known {
		return false
	}

	if element.notation == asDecimals && width > 0 {
		element.width = width
	} else {
		element.width = min(max(element.width, width), anyWidth)
	}
	l.addElement(element)
	hasPrecision := len(modifier) > 1 && modifier[0] == 'E'
	if letter == "S" && hasPrecision {
		l.addElement(timeElement{notation: asAnyFraction, part: microsecond})
	}
	return true
}

func (l *timeLayout) addElement(element timeElement) {
	l.elements = append(l.elements, element)
	if element.notation != asLiteral {
		l.parts = l.parts.with(element.part)
	}
}

// read puts the parts that text starts with into a time. The length is 0 if the text does not fit.
func (l *timeLayout) read(text []byte, t *calendarTime) (length int) {
	for i := range l.elements {
		element := &l.elements[i]
		value, used, ok := element.read(text[length:])
		if !ok {
			return 0
		}
		if element.notation != asLiteral {
			t[element.part] = value
		}
		length += used
	}
	return length
}

func (e *timeElement) read(text []byte) (value, length int, ok bool) {
	switch e.notation {
	case asLiteral:
		return 0, len(e.literal), bytes.HasPrefix(text, []byte(e.literal))
	case asAnyFraction:
		millionths, length := readFraction(text)
		return int(millionths), length, true
	case asNumber:
		value, length = readPaddedNumber(text, e.width)
	case asDecimals:
		millionths, length := readDecimals(text[:min(len(text), e.width)])
		return int(millionths), length, length > 0
	case asMonthName:
		value, length = readName(text, monthNames)
		value++
	case asWeekdayName:
		value, length = readName(text, weekdayNames)
	case asAMOrPM:
		value, length = readName(text, halvesOfDay)
	case asOffset:
		value, length = readOffset(text)
	case asZoneName:
		value, length = readZoneName(text)
	}
	return value, length, length > 0
}

func readPaddedNumber(text []byte, width int) (value, length int) {
	text = text[:min(len(text), width)]
	unpadded := bytes.TrimLeft(text, " ")
	if !startsWithDigit(unpadded) {
		return 0, 0
	}
	whole, length := number(unpadded)
	return int(whole), len(text) - len(unpadded) + length
}

var (
	monthNames = strings.Fields("january february march april may june " +
		"july august september october november december")
	weekdayNames = strings.Fields("sunday monday tuesday wednesday thursday friday saturday")
	halvesOfDay  = []string{"am", "pm"}
)

// readName reads one of some names, or its first three letters, in either case.
func readName(text []byte, names []string) (index, length int) {
	for i, name := range names {
		for _, form := range [...]string{name, name[:min(len(name), 3)]} {
			if len(text) >= len(form) && bytes.EqualFold(text[:len(form)], []byte(form)) {
				return i, len(form)
			}
		}
	}
	return 0, 0
}

// readOffset is like readZone, and also reads "+01" and "+01:00:00".
func readOffset(text []byte) (seconds, length int) {
	offset, length := readZone(text)
	if length == len("+01:00") && bytes.HasPrefix(text[length:], []byte(":00")) {
		length += len(":00")
	}
	if length > 0 {
		return int(offset), length
	}
	if len(text) < len("+01") || digits(text[1:3]) < 0 {
		return 0, 0
	}
	switch text[0] {
	case '+':
		return 3600 * digits(text[1:3]), 3
	case '-':
		return -3600 * digits(text[1:3]), 3
	}
	return 0, 0
}

// readZoneName reads a name such as CET, or the offset that stands for a zone which has none.
func readZoneName(text []byte) (zone, length int) {
	for length < len(text) && isLetter(text[length]) {
		length++
	}
	if length == 0 {
		return readOffset(text)
	}
	return zoneByName(text[:length]), length
}
