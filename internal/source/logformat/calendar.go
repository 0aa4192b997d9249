package logformat

import (
	"errors"
	"time"
)

var errZoneName = errors.New("its time has the name of a zone that is neither the machine's nor well known: log %z")

// timePart is one of the numbers that a time can be written with.
type timePart uint8

const (
	year timePart = iota
	century
	yearOfCentury
	isoYear
	isoYearOfCentury
	month
	day
	dayOfYear
	isoWeek
	weekFromSunday
	weekFromMonday
	weekday // 0 or 7 is Sunday
	hour
	hourOf12
	afternoon // 0 or 1
	minute
	second
	microsecond
	unixSecond
	zoneOffset // in seconds
	zoneName   // as an offset, or else machineZone or unknownZone
	timeParts  // their number
)

// No zone is a whole day off.
const machineZone, unknownZone = 86_400, 86_401

// partSet is a set of the parts of a time.
type partSet uint32

func (s partSet) with(part timePart) partSet { return s | 1<<part }

func (s partSet) has(parts ...timePart) bool {
	for _, part := range parts {
		if s&(1<<part) == 0 {
			return false
		}
	}
	return true
}

// namesASecond reports whether these parts are enough to know one.
func (s partSet) namesASecond() bool {
	hasYear := s.has(year) || s.has(yearOfCentury)
	hasISOYear := s.has(isoYear) || s.has(isoYearOfCentury)
	hasDayInYear := s.has(month, day) || s.has(dayOfYear) ||
		s.has(weekFromSunday, weekday) || s.has(weekFromMonday, weekday)
	hasDate := (hasYear && hasDayInYear) || (hasISOYear && s.has(isoWeek, weekday))
	hasHour := s.has(hour) || s.has(hourOf12, afternoon)
	return s.has(unixSecond) || (hasDate && hasHour && s.has(minute, second))
}

// calendarTime has the parts of a time as they were read.
type calendarTime [timeParts]int

// isValid looks at the year, month, day, hour, minute and second.
func (t *calendarTime) isValid() bool {
	within := func(part timePart, least, most int) bool { return least <= t[part] && t[part] <= most }
	validDate := within(year, 1970, 9999) && within(month, 1, 12) && within(day, 1, 31)
	return validDate && within(hour, 0, 23) && within(minute, 0, 60) && within(second, 0, 60)
}

func (t *calendarTime) in(zone *time.Location) time.Time {
	return time.Date(t[year], time.Month(t[month]), t[day], t[hour], t[minute], t[second], 0, zone)
}

// instant returns the time that some parts name. With no zone among them, it is in a server's usual one.
func (t *calendarTime) instant(parts partSet, usualZone *time.Location) (unixMicros, error) {
	fraction := int64(0)
	if parts.has(microsecond) {
		fraction = int64(t[microsecond])
	}
	if parts.has(unixSecond) {
		return micros(int64(t[unixSecond]), fraction), nil
	}

	t.deriveDate(parts)
	if !parts.has(hour) {
		t[hour] = t[hourOf12]%12 + 12*t[afternoon]
	}
	if !t.isValid() {
		return 0, errTime
	}

	asUTC := t.in(time.UTC).Unix()
	switch {
	case parts.has(zoneOffset):
		return micros(asUTC-int64(t[zoneOffset]), fraction), nil
	case !parts.has(zoneName):
		return micros(t.in(usualZone).Unix(), fraction), nil
	case t[zoneName] == machineZone:
		return micros(t.in(time.Local).Unix(), fraction), nil
	case t[zoneName] == unknownZone:
		return 0, errZoneName
	}
	return micros(asUTC-int64(t[zoneName]), fraction), nil
}

// deriveDate sets the year, the month and the day from whichever parts name them.
func (t *calendarTime) deriveDate(parts partSet) {
	if !parts.has(century) {
		t[century] = 20
	}
	if !parts.has(year) {
		t[year] = 100*t[century] + t[yearOfCentury]
	}
	if !parts.has(isoYear) {
		t[isoYear] = 100*t[century] + t[isoYearOfCentury]
	}

	var date time.Time
	hasYear := parts.has(year) || parts.has(yearOfCentury)
	switch {
	case hasYear && parts.has(month, day):
		return
	case hasYear && parts.has(dayOfYear):
		date = january(t[year], t[dayOfYear])
	case hasYear && parts.has(weekFromSunday, weekday):
		date = dayInWeek(january(t[year], 7), time.Sunday, t[weekFromSunday], t[weekday])
	case hasYear && parts.has(weekFromMonday, weekday):
		date = dayInWeek(january(t[year], 7), time.Monday, t[weekFromMonday], t[weekday])
	default:
		date = dayInWeek(january(t[isoYear], 4), time.Monday, t[isoWeek], t[weekday])
	}
	t[year] = date.Year()
	t[month] = int(date.Month())
	t[day] = date.Day()
}

func january(year, day int) time.Time {
	return time.Date(year, time.January, day, 0, 0, 0, 0, time.UTC)
}

// dayInWeek returns a day of a numbered week, given some day in week 1 and the day with which weeks begin.
func dayInWeek(inWeekOne time.Time, first time.Weekday, week, weekday int) time.Time {
	daysIntoWeek := func(weekday int) int { return (weekday - int(first) + 7) % 7 }
	days := 7*(week-1) + daysIntoWeek(weekday) - daysIntoWeek(int(inWeekOne.Weekday()))
	return inWeekOne.AddDate(0, 0, days)
}

// zoneHours has the names of zones that mean one thing. CST, IST and BST, for example, do not.
var zoneHours = map[string]int{
	"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
	"SAST": 2, "HKT": 8, "AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
}

// zoneByName returns a zone's offset in seconds, or else machineZone or unknownZone.
func zoneByName(name []byte) int {
	hours, wellKnown := zoneHours[string(name)]
	if wellKnown {
		return hours * 3600
	}
	now := time.Now()
	for _, season := range [...]time.Time{now, now.AddDate(0, 4, 0), now.AddDate(0, 8, 0)} {
		ours, _ := season.Zone()
		if ours == string(name) {
			return machineZone
		}
	}
	if string(name) == "PST" { // unless the machine is in the Philippines
		return -8 * 3600
	}
	return unknownZone
}
