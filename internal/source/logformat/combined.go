package logformat

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

var (
	errNoTime   = errors.New(`it has no [time] followed by a "request"`)
	errNoStatus = errors.New(`it has no status and size after the "request"`)
)

func isCombined(name string) bool {
	return slices.Contains([]string{"combined", "common", "vhost_combined", "ingress-nginx"}, strings.ToLower(name))
}

// combined reads any line of the form: … [time] … "request" status size …
type combined Need

func (f combined) parse(c *clock, line []byte, e *Entry) error {
	timeAt, requestAt := findTime(c, line, e)
	if requestAt == 0 {
		return errNoTime
	}
	if f.Host {
		e.Host = virtualHost(line[:timeAt])
	}
	for rest := line[requestAt:]; ; {
		end := closingQuote(rest)
		if end < 0 {
			return errNoStatus
		}
		if f.Method && e.Method == nil {
			e.Method = firstWord(rest[:end])
		}
		// Some servers do not escape quotes, so one that no status follows is text.
		if rest = rest[end+1:]; statusAndSize(rest, e) {
			return nil
		}
	}
}

// findTime returns where the time and the request's text begin, or zeros. A user
// name can look like a time, but cannot hold a bare quote, so the time that
// counts is the last before one.
func findTime(c *clock, line []byte, e *Entry) (timeAt, requestAt int) {
	// A line that starts with its time is Envoy's, whose size is elsewhere.
	for from, end := 1, len(line); ; {
		i := bytes.IndexByte(line[from:end], '[')
		if i < 0 {
			return timeAt, requestAt
		}
		from += i + 1
		second, n := c.date(line[from:end])
		if n == 0 || from+n == end || line[from+n] != ']' {
			continue
		}
		timeAt, e.Second = from-1, second
		if from += n + 1; from+1 < end && line[from+1] == '"' {
			return timeAt, from + 2
		}
		if requestAt == 0 {
			if i = bytes.IndexByte(line[from:], '"'); i < 0 {
				return 0, 0
			}
			end, requestAt = from+i, from+i+1
		}
	}
}

func statusAndSize(text []byte, e *Entry) bool {
	if len(text) == 0 || text[0] > ' ' {
		return false
	}
	code, n := status(text[1:])
	if text = text[1+n:]; n == 0 || len(text) == 0 || text[0] > ' ' {
		return false
	}
	e.Status = code
	e.Size, n = number(text[1:])
	return n > 0 && (1+n == len(text) || text[1+n] <= ' ')
}

// virtualHost returns the first of the fields "host client ident user ", which
// it tells from a list of clients and from a user name with a space.
func virtualHost(fields []byte) []byte {
	host := firstWord(fields)
	rest := fields[len(host):]
	if len(host) == 0 || host[0] == '"' || host[len(host)-1] == ',' || bytes.HasPrefix(rest, []byte(" - ")) || bytes.Count(rest, []byte(" ")) < 4 {
		return nil
	}
	return host
}
