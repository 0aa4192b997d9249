package logformat

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

var (
	errNotJSON    = errors.New("it is not a whole JSON object")
	errNoSizeName = errors.New(`it has no size field that is known: name yours, as in format = "json size=NAME"`)
)

// usualNames are the fields of nginx, Caddy, Traefik, Envoy and Elastic's
// schema, the best first. A dot leads into an object, or is part of a name.
var usualNames = [roles]string{
	timeRole:   "time ts timestamp @timestamp time_iso8601 time_local msec start_time StartUTC StartLocal",
	sizeRole:   "bytes_sent body_bytes_sent body_bytes DownstreamContentSize size bytes response_size http.response.body.bytes",
	statusRole: "status response_code DownstreamStatus status_code response_status http.response.status_code",
	hostRole:   "vhost host request.host RequestHost authority http_host server_name url.domain",
	methodRole: "method request_method request.method RequestMethod http.request.method request",
}

var roleNames = map[string]role{"time": timeRole, "size": sizeRole, "status": statusRole, "vhost": hostRole, "method": methodRole}

// field is a name that is looked for, in an object that holds others.
type field struct {
	name string
	role role
	rank int // higher is better
	// inside has the fields of an object, by the length of the name.
	inside [][]*field
}

// newJSON takes words such as "size=out.bytes", which replace the usual names.
func newJSON(words []string, need Need) (func(*clock, []byte, *Entry) error, error) {
	names := usualNames
	for _, word := range words {
		what, name, _ := strings.Cut(word, "=")
		r := roleNames[strings.ToLower(what)]
		if r == ignored || name == "" {
			return nil, fmt.Errorf("after json, %.80q must be one of time=, size=, status=, vhost= or method= and a field's name", word)
		}
		names[r] = name
	}
	root := new(field)
	for r, list := range names {
		for i, name := range strings.Fields(list) {
			if need.reads(role(r)) {
				root.add(name, role(r), 100-i)
			}
		}
	}
	return root.parse, nil
}

func (f *field) add(path string, r role, rank int) {
	leaf := f.child(path)
	leaf.role, leaf.rank = r, rank
	if outer, inner, nested := strings.Cut(path, "."); nested {
		f.child(outer).add(inner, r, rank)
	}
}

func (f *field) child(name string) *field {
	if found := f.find([]byte(name)); found != nil {
		return found
	}
	for len(f.inside) <= len(name) {
		f.inside = append(f.inside, nil)
	}
	c := &field{name: name}
	f.inside[len(name)] = append(f.inside[len(name)], c)
	return c
}

func (f *field) find(name []byte) *field {
	if len(name) == 0 || len(name) >= len(f.inside) {
		return nil
	}
	for _, c := range f.inside[len(name)] {
		if c.name[0]|0x20 == name[0]|0x20 && (c.name == string(name) || bytes.EqualFold([]byte(c.name), name)) {
			return c
		}
	}
	return nil
}

// found is the best value so far for each role.
type found struct {
	text [roles][]byte
	rank [roles]int
}

func (f *field) parse(c *clock, line []byte, e *Entry) error {
	var v found
	// A line that breaks off is good enough if it got as far as what matters.
	if f.object(line, 0, &v) < 0 && min(v.rank[timeRole], v.rank[sizeRole], v.rank[statusRole]) == 0 {
		return errNotJSON
	}
	if v.rank[sizeRole] == 0 {
		return errNoSizeName
	}
	size := v.text[sizeRole]
	var n int
	if e.Size, n = number(size); n != len(size) && !bytes.EqualFold(size, []byte("null")) {
		return errSize
	}
	if v.rank[timeRole] > 0 {
		// With the byte after it, by which the clock knows the last time again.
		text := v.text[timeRole]
		if e.Second, n = c.any(bytes.TrimPrefix(text[:len(text)+1], []byte("["))); n == 0 {
			return errTime
		}
	}
	e.Status, _ = status(v.text[statusRole])
	e.Host, e.Method = v.text[hostRole], firstWord(v.text[methodRole])
	return nil
}

// object notes the wanted values of the object at i. It returns the index after
// the object, or -1.
func (f *field) object(line []byte, i int, v *found) int {
	if line[i] != '{' {
		return -1
	}
	for i = skipSeparators(line, i+1); i < len(line) && line[i] == '"'; i = skipSeparators(line, i) {
		end := stringEnd(line, i)
		if end < 0 {
			return -1
		}
		c := f.find(line[i+1 : end-1])
		if i = skipSeparators(line, end); i == len(line) {
			return -1
		}
		var text []byte
		switch {
		case line[i] == '"':
			if end = stringEnd(line, i); end > 0 {
				text = line[i+1 : end-1]
			}
		case line[i] == '{' && c != nil:
			end = c.object(line, i, v)
		case line[i] == '{' || line[i] == '[':
			end = nestEnd(line, i)
		default:
			if end = bareEnd(line, i); end > 0 {
				text = line[i:end]
			}
		}
		if i = end; i < 0 {
			return -1
		}
		if c != nil && text != nil && c.rank > v.rank[c.role] {
			v.text[c.role], v.rank[c.role] = text, c.rank
		}
	}
	if i == len(line) || line[i] != '}' {
		return -1
	}
	return i + 1
}

func skipSeparators(line []byte, i int) int {
	for i < len(line) && (line[i] == ',' || line[i] == ':' || line[i] <= ' ') {
		i++
	}
	return i
}

// stringEnd, bareEnd and nestEnd return the index after the value at i, or -1.
func stringEnd(line []byte, i int) int {
	if n := closingQuote(line[i+1:]); n >= 0 {
		return i + n + 2
	}
	return -1
}

func bareEnd(line []byte, i int) int {
	for ; i < len(line); i++ {
		if b := line[i]; b == ',' || b == '}' || b <= ' ' {
			return i
		}
	}
	return -1
}

func nestEnd(line []byte, i int) int {
	for depth := 0; i >= 0 && i < len(line); {
		switch line[i] {
		case '"':
			i = stringEnd(line, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if i++; depth == 0 {
			return i
		}
	}
	return -1
}
