package statsd

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/appcount"
	"github.com/trailcount/trailcount/internal/source/datagram"
)

var (
	errMalformed = errors.New("it is not NAME:VALUE|TYPE, with a sample rate above 0 and up to 1")
	errValue     = errors.New("its value is negative, infinite or no number")
)

// packetCounter adds the lines of datagrams to a buffer. Only its counts are safe for concurrent use.
type packetCounter struct {
	address datagram.Address
	tags    []string
	buffer  *appcount.Buffer
	log     *warn.Log
	series  appcount.Series // scratch

	// values have been counted. skipped are lines of a type that does not add up.
	values, refused, skipped atomic.Int64
}

// count is a [datagram.Handler]. A bad line does not affect the others.
func (c *packetCounter) count(packet []byte, second int64) {
	for len(packet) > 0 {
		var text []byte
		text, packet = cut(packet, '\n')
		// Some clients end a line with CRLF, or a packet with a zero byte.
		text = bytes.TrimSpace(bytes.TrimSuffix(text, []byte{0}))
		if len(text) == 0 {
			continue
		}
		l := parseLine(text)
		switch l.kind {
		case malformed:
			c.refuse(l.name, errMalformed)
		case otherType:
			c.skipped.Add(1)
		case counterType, timerType:
			c.countLine(&l, second)
		}
	}
}

func (c *packetCounter) countLine(l *line, second int64) {
	c.series.Name = l.name
	c.series.Tags = c.series.Tags[:0]
	for _, name := range c.tags {
		if value, found := l.tagValue(name); found {
			c.series.Tags = append(c.series.Tags, appcount.Tag{Name: name, Value: value})
		}
	}
	for value := range bytes.SplitSeq(l.values, []byte(":")) {
		var err error
		if l.kind == counterType {
			err = c.add(value, l.rate, second)
		} else {
			err = c.time(value, l.rate, second)
		}
		if err != nil {
			c.refuse(l.name, err)
			continue
		}
		c.values.Add(1)
	}
}

func (c *packetCounter) add(text []byte, rate float64, second int64) error {
	amount, ok := parseAmount(text, rate)
	if !ok {
		return errValue
	}
	return c.buffer.Add(c.series, amount, second)
}

// parseAmount returns what a counter's value stands for. A whole number that was not sampled stays exact.
func parseAmount(text []byte, rate float64) (appcount.Amount, bool) {
	if rate == 1 {
		if whole, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return appcount.Amount{Whole: whole}, whole >= 0
		}
	}
	value, ok := parseDecimal(text)
	if !ok {
		return appcount.Amount{}, false
	}
	return appcount.AmountOf(value / rate)
}

func (c *packetCounter) time(text []byte, rate float64, second int64) error {
	millis, isNumber := parseDecimal(text)
	duration, isDuration := appcount.DurationOf(millis, time.Millisecond)
	weight, isFinite := appcount.AmountOf(1 / rate)
	if !isNumber || !isDuration || !isFinite {
		return errValue
	}
	return c.buffer.Time(c.series, duration, weight, second)
}

func (c *packetCounter) refuse(name []byte, reason error) {
	c.refused.Add(1)
	c.log.Warn(reason.Error(), &refusal{address: c.address, name: name, reason: reason})
}

// refusal is formatted only if it is shown. It leaves out the line's tags, which may hold a secret.
type refusal struct {
	address datagram.Address
	name    []byte
	reason  error
}

func (r *refusal) Error() string {
	return fmt.Sprintf("StatsD at %s: refused a line of %.60q, since %v", r.address, r.name, r.reason)
}
