package report

import (
	"errors"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
)

// Span is the Unix seconds from Since up to, but not including, Until. Either is 0 for no limit.
type Span struct {
	Since, Until int64
	// EndsNow says that a span with no Until was given as the time up to the present, such as the last 2h.
	EndsNow bool
}

// ParseSpan reads the flags since and until, of which a nil one was not given. Each is
// a date, a date and time, a time of day, or how long before now.
func ParseSpan(since, until *string, zone *time.Location, now time.Time) (Span, error) {
	var span Span
	var err error
	if since != nil {
		span.Since, span.EndsNow, err = parseLimit(*since, zone, now)
		if err != nil {
			return Span{}, question.Errorf("since: %v", err)
		}
	}
	if until == nil {
		return span, nil
	}
	span.EndsNow = false
	span.Until, _, err = parseLimit(*until, zone, now)
	if err != nil {
		return Span{}, question.Errorf("until: %v", err)
	}
	if span.Until <= span.Since {
		return Span{}, question.Errorf("until: %q is not later than --since, and is itself left out", *until)
	}
	return span, nil
}

// parseLimit returns a second after 0, which would be no limit.
func parseLimit(text string, zone *time.Location, now time.Time) (second int64, isRelative bool, err error) {
	second, dateErr := Calendar{Zone: zone}.Parse(text)
	if dateErr == nil {
		return max(second, 1), false, nil
	}
	moment, err := question.ParseMoment(strings.TrimSpace(text))
	if err != nil {
		return 0, false, errors.New(dateErr.Error() + ", a time of day (14:05), or how long ago (2h, 7d)")
	}
	return max(moment.Time(now, zone).Unix(), 1), true, nil
}

func (s *Span) has(second int64) bool {
	ended := s.Until != 0 && second >= s.Until
	return second >= s.Since && !ended
}

// beginsWellBefore reports whether over a twentieth of a span with both limits is before a second.
func (s *Span) beginsWellBefore(second int64) bool {
	return 20*(second-s.Since) > s.Until-s.Since
}

// earlier returns the span that is compared with this one. If this one has no end, the
// earlier one ends that long before now, or else where this one begins.
func (s *Span) earlier(by time.Duration, now time.Time) (Span, error) {
	if s.Since == 0 {
		const advice = "--compare needs a span to move back: add --since, as in --since %[1]s --compare %[1]s"
		return Span{}, question.Errorf(advice, question.FormatDuration(by))
	}
	seconds := int64(by / time.Second)
	until := s.Until - seconds
	if s.Until == 0 {
		until = now.Unix() + 1 - seconds
		if !s.EndsNow {
			until = min(until, s.Since)
		}
	}
	return Span{Since: max(s.Since-seconds, 1), Until: max(until, 1)}, nil
}
