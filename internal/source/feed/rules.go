package feed

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// action is what is done with a field's values. It is the name of its flag.
type action string

const (
	sum      action = "sum"
	increase action = "increase"
	timing   action = "time"
)

// rule says how one field of one measurement is counted.
type rule struct {
	action action
	// path is MEASUREMENT.FIELD, as it was given.
	path               string
	measurement, field string
	// counter is the name that the values count under.
	counter []byte
	// unit is that of a timing's values.
	unit time.Duration
}

func (r *rule) kind() record.Kind {
	if r.action == timing {
		return record.Latency
	}
	return record.Counts
}

// isOnlyReading reports whether the path has one dot, so that it is known where the measurement ends.
func (r *rule) isOnlyReading() bool { return strings.Count(r.path, ".") == 1 }

// parseRules checks the flags --sum, --increase and --time.
func parseRules(f Flags) ([]*rule, error) {
	given := map[action][]string{sum: f.Sum, increase: f.Increase, timing: f.Time}
	var rules []*rule
	for _, a := range []action{sum, increase, timing} {
		for _, text := range given[a] {
			readings, err := parseRule(a, strings.TrimSpace(text))
			if err != nil {
				return nil, fmt.Errorf("%s: %.80q %w", a, text, err)
			}
			for _, r := range readings {
				rules, err = addRule(rules, r)
				if err != nil {
					return nil, err
				}
			}
		}
	}
	if len(rules) == 0 {
		return nil, errors.New("feed has nothing to count: " +
			"give --sum, --increase or --time, as in --increase net.bytes_sent")
	}
	return rules, nil
}

// parseRule returns a rule for each dot, since a measurement and a field may both have dots of their own.
func parseRule(a action, path string) (readings []*rule, err error) {
	var unit time.Duration
	if a == timing {
		path, unit, err = cutUnit(path)
		if err != nil {
			return nil, err
		}
	}
	if !series.IsClean(path) {
		return nil, errors.New("must be 1 to 255 bytes of printable text, with no backslash")
	}
	if strings.ContainsAny(path, "*,") {
		return nil, errors.New("is a pattern or a list: repeat the flag for each field")
	}
	for i := 1; i < len(path)-1; i++ {
		if path[i] == '.' {
			r := &rule{action: a, path: path, measurement: path[:i], field: path[i+1:], unit: unit}
			r.counter = []byte(r.measurement + "_" + r.field)
			readings = append(readings, r)
		}
	}
	if len(readings) == 0 {
		return nil, errors.New("is not MEASUREMENT.FIELD, as in net.bytes_sent")
	}
	return readings, nil
}

var units = map[string]time.Duration{
	"ns": time.Nanosecond,
	"us": time.Microsecond,
	"µs": time.Microsecond,
	"ms": time.Millisecond,
	"s":  time.Second,
	"m":  time.Minute,
	"h":  time.Hour,
}

func cutUnit(text string) (path string, unit time.Duration, err error) {
	colon := strings.LastIndexByte(text, ':')
	unit, known := units[strings.ToLower(text[colon+1:])]
	if colon < 0 || !known {
		return "", 0, errors.New("needs the field's unit, which is ns, us, ms, s, m or h, " +
			"as in http_response.response_time:s")
	}
	return text[:colon], unit, nil
}

// addRule passes over a rule that was given twice, and refuses one that would add to another's counter.
func addRule(rules []*rule, r *rule) ([]*rule, error) {
	for _, other := range rules {
		if other.kind() != r.kind() || !bytes.Equal(other.counter, r.counter) {
			continue
		}
		if other.action == r.action && other.path == r.path && other.unit == r.unit {
			return rules, nil
		}
		return nil, fmt.Errorf("%s: %q would count under %s, as --%s %s does",
			r.action, r.path, r.counter, other.action, other.path)
	}
	return append(rules, r), nil
}
