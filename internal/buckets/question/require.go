package question

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Figure is a number that a requirement can limit.
type Figure string

// The figures. A percentile's value is in milliseconds, and Rate's is requests a second.
const (
	Requests   Figure = "requests"
	Rate       Figure = "rate"
	ErrorRatio Figure = "error_ratio"
	Bytes      Figure = "bytes"
	P50        Figure = "p50"
	P90        Figure = "p90"
	P95        Figure = "p95"
	P99        Figure = "p99"
	P999       Figure = "p999"
)

var permilles = map[Figure]int64{P50: 500, P90: 900, P95: 950, P99: 990, P999: 999}

// Permille returns 990 for [P99] and so on, and 0 for a figure that is no percentile.
func (f Figure) Permille() int64 { return permilles[f] }

// Requirement is a limit on a figure, such as p99<300ms. Make one with [ParseRequirement].
type Requirement struct {
	Figure Figure

	operator string
	limit    float64
	// limitText is the limit as it was written.
	limitText string
}

// ParseRequirement reads the value of --require.
func ParseRequirement(text string) (Requirement, error) {
	at := strings.IndexAny(text, "<>")
	if at < 0 {
		return Requirement{}, Errorf("write a figure, one of <, <=, > and >=, and a limit, " +
			"in quotes for the shell: 'p99<300ms'")
	}
	r := Requirement{Figure: Figure(strings.ToLower(strings.TrimSpace(text[:at]))), operator: text[at : at+1]}
	limitText, orEqual := strings.CutPrefix(text[at+1:], "=")
	if orEqual {
		r.operator += "="
	}
	r.limitText = strings.TrimSpace(limitText)

	limit, err := parseLimit(r.Figure, r.limitText)
	if err != nil {
		return Requirement{}, err
	}
	r.limit = limit
	return r, nil
}

func parseLimit(figure Figure, text string) (float64, error) {
	switch {
	case figure == Requests || figure == Rate:
		return parseNumber(text)
	case figure == ErrorRatio:
		return parseRatio(text)
	case figure == Bytes:
		return parseBytes(text)
	case figure.Permille() > 0:
		return parseMillis(text)
	}
	return 0, Errorf("the figure must be requests, rate, error_ratio, bytes, p50, p90, p95, p99 or p999")
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, Errorf("the limit must be a number from 0, such as 100 or 0.5")
	}
	return n, nil
}

func parseRatio(text string) (float64, error) {
	if percent, ok := strings.CutSuffix(text, "%"); ok {
		text = strings.TrimSpace(percent) + "e-2" // a division could be off in the last digit
	}
	ratio, err := parseNumber(text)
	if err != nil || ratio > 1 {
		return 0, Errorf("the limit must be a ratio from 0 to 1, such as 0.01, or a percentage, such as 1%%")
	}
	return ratio, nil
}

func parseBytes(text string) (float64, error) {
	if n, err := parseNumber(text); err == nil {
		return n, nil
	}
	n, err := humanize.ParseBytes(text)
	if err != nil || strings.Contains(text, ",") { // 1,5GB would be read as 15 GB
		return 0, Errorf("the limit must be a size, such as 5000, 20MB or 1.5GiB")
	}
	return float64(n), nil
}

func parseMillis(text string) (float64, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || d < 0 {
		return 0, Errorf("the limit must be a duration with a unit, such as 300ms or 1.5s")
	}
	return float64(d) / float64(time.Millisecond), nil
}

// String returns the requirement as --require takes it.
func (r Requirement) String() string { return string(r.Figure) + r.operator + r.limitText }

func (r Requirement) holds(value float64) bool {
	switch r.operator {
	case "<":
		return value < r.limit
	case "<=":
		return value <= r.limit
	case ">":
		return value > r.limit
	default:
		return value >= r.limit
	}
}

// Measured is what is known of a figure.
type Measured struct {
	// Value is nil if there is none, as for a ratio with no traffic.
	Value *float64
	// Doubt says why there is no value or why it may be wrong. It is empty if the value is right.
	Doubt string
}

// Outcome is whether a requirement is met.
type Outcome string

// The outcomes, of which a later one wins over an earlier one.
const (
	Holds      Outcome = "holds"
	Fails      Outcome = "fails"
	CannotTell Outcome = "unknown"
)

// ExitStatus returns what a command with requirements exits with: 0, 1 or 3.
func (o Outcome) ExitStatus() int {
	switch o {
	case Holds:
		return 0
	case Fails:
		return 1
	default:
		return 3
	}
}

// Result is a requirement that was checked. Its JSON is what scripts read.
type Result struct {
	Condition string `json:"condition"`
	// Subject says what was measured, where there can be several, such as the logs and the Go services.
	Subject string   `json:"subject,omitempty"`
	Figure  Figure   `json:"figure"`
	Value   *float64 `json:"value"`
	Outcome Outcome  `json:"outcome"`
	// Reason is why the outcome is [CannotTell].
	Reason string `json:"reason,omitempty"`
}

// Check compares a figure with the limit. A figure that is in doubt neither holds nor fails.
func (r Requirement) Check(m Measured) Result {
	result := Result{Condition: r.String(), Figure: r.Figure, Value: m.Value, Outcome: CannotTell, Reason: m.Doubt}
	switch {
	case m.Doubt != "":
	case m.Value == nil:
		result.Reason = "there is no value"
	case r.holds(*m.Value):
		result.Outcome = Holds
	default:
		result.Outcome = Fails
	}
	return result
}

// Overall returns the outcome that wins. With no results, nothing can be told.
func Overall(results []Result) Outcome {
	has := func(outcome Outcome) bool {
		return slices.ContainsFunc(results, func(r Result) bool { return r.Outcome == outcome })
	}
	switch {
	case len(results) == 0 || has(CannotTell):
		return CannotTell
	case has(Fails):
		return Fails
	}
	return Holds
}

// String returns a line for a person: "p99<300ms fails: p99 is 412ms".
func (r Result) String() string {
	line := r.Condition
	if r.Subject != "" {
		line += " (" + r.Subject + ")"
	}
	switch {
	case r.Value == nil:
		return fmt.Sprintf("%s cannot be told: %s", line, r.Reason)
	case r.Outcome == CannotTell:
		return fmt.Sprintf("%s cannot be told: %s is %s, but %s", line, r.Figure, r.valueText(), r.Reason)
	}
	return fmt.Sprintf("%s %s: %s is %s", line, r.Outcome, r.Figure, r.valueText())
}

// valueText keeps a whole number whole, and gives any other to six significant digits.
func (r Result) valueText() string {
	value := *r.Value
	if value != math.Trunc(value) {
		value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 6, 64), 64)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if r.Figure.Permille() > 0 {
		text += "ms"
	}
	return text
}
