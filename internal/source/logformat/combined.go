package logformat

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"
)

var (
	errNoTime   = errors.New(`it has no [time] followed by a "request"`)
	errNoStatus = errors.New(`it has no status and size after the "request"`)
)

// combined reads any line of the form: … [time] … "request" status size …
type combined struct {
	need Need
	// layouts are the usual ways to go on, which give names to the fields.
	layouts oneOf
}

func newCombined(need *Need) *combined {
	const start = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"`
	fields := Need{Fields: slices.Clone(need.Fields)}
	for i, field := range fields.Fields {
		fields.Fields[i] = nginxName(field)
	}
	f := &combined{need: *need, layouts: oneOf{
		nginx.builtIn(start+` $request_length $request_time [$proxy_upstream_name] [$proxy_alternative_upstream_name] `+
			`$upstream_addr $upstream_response_length $upstream_response_time $upstream_status $req_id`, &fields),
		nginx.builtIn(start+` "$http_x_forwarded_for"`, &fields),
	}}
	ingress := f.layouts[0]
	ingress.required = ingress.places["$proxy_upstream_name"].step
	ingress.wanted = max(ingress.wanted, ingress.required)
	return f
}

// nginxName translates the name that Apache has for a field of the combined format.
func nginxName(field string) string {
	if header, ok := strings.CutSuffix(field, "}i"); ok && strings.HasPrefix(header, "%{") {
		return "$http_" + strings.ReplaceAll(header[2:], "-", "_")
	}
	names := map[string]string{"%h": "$remote_addr", "%a": "$remote_addr", "%u": "$remote_user", "%r": "$request", "%s": "$status", "%>s": "$status", "%b": "$body_bytes_sent"}
	if name, ok := names[field]; ok {
		return name
	}
	return field
}

func (f *combined) has(field string) bool { return f.layouts.has(nginxName(field)) }

func (f *combined) read(p *Parser, line []byte, e *Entry) error {
	timeAt, requestAt := findTime(&p.clock, line, e)
	if requestAt == 0 {
		return errNoTime
	}
	// Some servers do not escape quotes, so one that no status follows is text.
	end, n := requestAt-1, 0
	for n == 0 {
		i := closingQuote(line[end+1:])
		if i < 0 {
			return errNoStatus
		}
		end += 1 + i
		n = statusAndSize(line[end+1:], e)
	}
	rest := line[end+1+n:]
	if p.readsText {
		f.readText(line[:timeAt], line[requestAt:end], rest, e)
		if len(e.Fields) > 0 {
			f.readFields(p, line, timeAt, e)
		}
	}
	if f.need.Duration {
		// Most lines end with their quoted agent, and are quickly known to have no
		// label. HAProxy's end in quotes too, but have an empty referer.
		e.Untimed = len(rest) < 3 || rest[len(rest)-1] == '"' && rest[2] != '"' && bytes.IndexByte(rest, '=') < 0 || !findDuration(rest, e)
	}
	return nil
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

// statusAndSize returns the length of the " 200 512" that text starts with, or 0.
func statusAndSize(text []byte, e *Entry) int {
	if len(text) == 0 || text[0] > ' ' {
		return 0
	}
	code, n := status(text[1:])
	at := 1 + n
	if n == 0 || at == len(text) || text[at] > ' ' {
		return 0
	}
	e.Status = code
	e.Size, n = number(text[at+1:])
	if at += 1 + n; n == 0 || at < len(text) && text[at] > ' ' {
		return 0
	}
	return at
}

// readText takes what stands before the time, the request, and what follows the size.
func (f *combined) readText(lead, request, rest []byte, e *Entry) {
	if f.need.Host || f.need.Client {
		if e.Host = virtualHost(lead); e.Host != nil {
			lead = lead[len(e.Host)+1:]
		}
		if f.need.Client {
			e.Client = clientOf(lead)
		}
	}
	if f.need.Method {
		e.Method = firstWord(request)
	}
	if f.need.Path {
		e.Path = pathOf(requestTarget(request))
	}
	if f.need.Referer || f.need.Agent {
		if e.Referer, rest = cutQuoted(rest); f.need.Agent {
			e.Agent, _ = cutQuoted(rest)
		}
	}
}

func (f *combined) readFields(p *Parser, line []byte, timeAt int, e *Entry) {
	if host := virtualHost(line[:timeAt]); host != nil {
		line = line[len(host)+1:]
	}
	counted := *e
	_ = f.layouts.read(p, line, e) // a line in another layout has no fields
	*e = counted
}

// cutQuoted returns the inside of the ` "text"` that fields start with, and the rest.
func cutQuoted(fields []byte) (text, rest []byte) {
	if len(fields) < 2 || fields[1] != '"' {
		return nil, nil
	}
	if end := stringEnd(fields, 1); end > 0 {
		return fields[2 : end-1], fields[end:]
	}
	return fields[2:], nil
}

// virtualHost returns the first of the fields "host client ident user ", which
// it tells from a list of clients and from a user name with a space.
func virtualHost(fields []byte) []byte {
	host := fields[:indexEither(fields, ' ', ' ')]
	rest := fields[len(host):]
	if len(host) == 0 || host[0] == '"' || host[len(host)-1] == ',' || bytes.HasPrefix(rest, []byte(" - ")) || bytes.Count(rest, []byte(" ")) < 4 {
		return nil
	}
	return host
}

// findDuration looks through the fields after the size for a duration whose
// meaning and unit are certain. It never looks into quotes, where clients write.
func findDuration(rest []byte, e *Entry) (found bool) {
	var fields [13][]byte
	var shape [len(fields)]byte
	var field []byte
	for n := 0; len(rest) > 1; n++ {
		rest = rest[1:]
		end := 0
		for ; end < len(rest) && rest[end] > ' '; end++ {
			if rest[end] == '"' {
				if end = stringEnd(rest, end) - 1; end < 0 {
					return false
				}
			}
		}
		if field, rest = rest[:end], rest[end:]; end == 0 {
			continue
		}
		if isLetter(field[0]) && labelledDuration(field, e) {
			return true
		}
		if n >= len(fields) {
			continue
		}
		fields[n], shape[n] = field, shapeOf(field)
		switch string(shape[:n+1]) {
		case `""0.[`: // ingress-nginx
			e.Nanos = wholeDuration(fields[3], time.Second)
			return true
		case `""00"""00000-`: // HAProxy's option httplog clf
			e.Nanos = wholeDuration(fields[11], time.Millisecond)
			return true
		}
	}
	if bytes.HasSuffix(field, []byte("ms")) { // Traefik
		e.Nanos, found = withUnit(field)
	}
	return found
}

// shapeOf returns a field's opening quote or bracket, 0 for a whole number, a
// dot for one with the three decimals of nginx's seconds, and otherwise a dash.
func shapeOf(field []byte) byte {
	if field[0] == '"' || field[0] == '[' {
		return field[0]
	}
	if _, n := duration(field, 1); n == len(field) && isDigit(field[n-1]) {
		switch dot := bytes.IndexByte(field, '.'); {
		case dot < 0:
			return '0'
		case dot == n-4:
			return '.'
		}
	}
	return '-'
}

// labelledDuration reads a field such as rt=0.123 or duration="12ms".
func labelledDuration(field []byte, e *Entry) (found bool) {
	i := indexEither(field, '=', ':')
	value := field[min(i+1, len(field)):]
	if len(value) > 0 && (value[0] == '"' || !isDigit(value[len(value)-1])) {
		value = bytes.Trim(value, `",;`)
	}
	switch string(field[:i]) {
	case "rt", "request_time", "req_time", "reqtime":
		if string(value) == "-" || len(value) > 0 && shapeOf(value) == '.' {
			e.Nanos = wholeDuration(value, time.Second)
			return true
		}
		fallthrough
	case "duration", "took", "latency":
		e.Nanos, found = withUnit(value)
	}
	return found
}
