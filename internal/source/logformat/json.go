package logformat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

var (
	errNotJSON    = errors.New("it is not a whole JSON object")
	errNoNames    = errors.New(`it lacks the usual fields of a request: name yours, as in format = "json size=NAME status=NAME"`)
	errNoSizeName = errors.New("it lacks the field that format names for the size")
)

// usualNames are the fields of nginx, Caddy, Traefik, Envoy and Elastic's
// schema, the best first. A dot leads into an object, or is part of a name.
var usualNames = [roles]string{
	timeRole:   "time ts timestamp @timestamp time_iso8601 time_local msec start_time StartUTC StartLocal",
	sizeRole:   "bytes_sent body_bytes_sent body_bytes DownstreamContentSize size bytes response_size http.response.body.bytes",
	statusRole: "status response_code DownstreamStatus status_code response_status http.response.status_code",
	durationRole: "request_time:s event.duration:ns duration_ms:ms duration_us:us duration_ns:ns request_time_ms:ms " +
		"latency_ms:ms response_time_ms:ms duration latency took",
	hostRole:   "vhost host request.host RequestHost authority http_host server_name url.domain",
	methodRole: "method request_method request.method RequestMethod http.request.method request",
	pathRole:   "request_uri request.uri RequestPath url.path url.original request uri path request_path url request_url",
	clientRole: "request.client_ip client_ip remote_addr request.remote_ip request.remote_addr remote_ip ClientHost ClientAddr " +
		"client.ip source.ip downstream_remote_address client x_forwarded_for http_x_forwarded_for",
	agentRole:   "http_user_agent user_agent request.headers.User-Agent request_User-Agent user_agent.original useragent agent ua",
	refererRole: "http_referer http_referrer referer referrer request.headers.Referer request_Referer http.request.referrer",
}

// servers have a field "duration" each, in different units. They are known by their other fields.
var servers = []struct {
	names string
	unit  time.Duration
}{
	{"DownstreamStatus DownstreamContentSize", time.Nanosecond},         // Traefik
	{"request.remote_ip request.uri ts", time.Second},                   // Caddy
	{"response_flags response_code upstream_cluster", time.Millisecond}, // Envoy
}

// byServer stands for the unit of that field.
const byServer = -1

var roleNames = map[string]role{
	"time": timeRole, "size": sizeRole, "status": statusRole, "duration": durationRole, "vhost": hostRole,
	"method": methodRole, "path": pathRole, "client": clientRole, "agent": agentRole, "referer": refererRole,
}

// An object's values go into slots: one for each role, these, and one for each of Need.Fields.
const (
	messageSlot = int(roles) + iota
	loggerSlot
	serverSlot
	fieldSlots
)

// jsonFormat reads a line that is a JSON object.
type jsonFormat struct {
	root field
	need Need
	// named are the roles whose field the user has named.
	named [roles]bool
	// guessed is set under auto, where a size alone does not make a request.
	guessed bool
}

func usualJSON(need *Need) *jsonFormat {
	f := &jsonFormat{need: *need, guessed: true}
	f.index(usualNames)
	return f
}

// newJSON takes words such as "size=out.bytes", which replace the usual names.
func newJSON(words []string, need *Need) (*jsonFormat, error) {
	f, names := &jsonFormat{need: *need}, usualNames
	for _, word := range words {
		what, name, _ := strings.Cut(word, "=")
		r := roleNames[strings.ToLower(what)]
		if r == ignored || name == "" {
			return nil, fmt.Errorf("after json, %.80q must be one of time=, size=, status=, duration=, vhost=, method=, path=, client=, agent= or referer= and a field's name", word)
		}
		if bare, unit, given := strings.Cut(name, ":"); r == durationRole && given && (bare == "" || units[unit] == 0 || units[unit] > time.Second) {
			return nil, fmt.Errorf("after json, %.80q must be a field's name and :s, :ms, :us or :ns", word)
		}
		names[r], f.named[r] = name, true
	}
	f.index(names)
	return f, nil
}

func (f *jsonFormat) index(names [roles]string) {
	for r, list := range names {
		// A method and a path show that a line is a request, so they are always looked for.
		if r := role(r); !f.need.reads(r) && r != methodRole && r != pathRole {
			continue
		}
		for i, name := range strings.Fields(list) {
			u := use{slot: int16(r), rank: int16(100 - i)}
			if role(r) == durationRole {
				name, u.unit = durationName(name)
			}
			f.root.add(name, u)
		}
	}
	for _, name := range []string{"msg", "message", "level", "severity"} {
		f.root.add(name, use{slot: int16(messageSlot), rank: 1})
	}
	f.root.add("logger", use{slot: int16(loggerSlot), rank: 1})
	for i, server := range servers {
		for name := range strings.FieldsSeq(server.names) {
			f.root.add(name, use{slot: int16(serverSlot), rank: int16(100 - i), unit: int32(server.unit)})
		}
	}
	for i, name := range f.need.Fields {
		f.root.add(name, use{slot: int16(fieldSlots + i), rank: 1})
	}
}

// durationName takes the unit from "took:ms", from "took_ms" or from the usual names. It is 0 if there is none.
func durationName(word string) (name string, nanos int32) {
	name, given, _ := strings.Cut(word, ":")
	if given == "" {
		_, usual, _ := strings.Cut(" "+usualNames[durationRole], " "+name+":")
		given = cmp.Or(string(firstWord([]byte(usual))), name[strings.LastIndexByte(name, '_')+1:])
	}
	if unit := units[given]; unit > 0 && unit <= time.Second {
		return name, int32(unit)
	}
	if strings.EqualFold(name, "duration") {
		return name, byServer
	}
	return name, 0
}

func (*jsonFormat) has(field string) bool { return isPlainName(field) }

func (f *jsonFormat) read(p *Parser, line []byte, e *Entry) error {
	if line[0] != '{' {
		return errNotJSON
	}
	o := &p.object
	// A line that breaks off is good enough if it got as far as what matters.
	if !o.scan(line, &f.root, fieldSlots+len(f.need.Fields)) && (!o.has(timeRole) || !o.has(sizeRole) || !o.has(statusRole)) {
		return errNotJSON
	}
	code, n := status(o.text(line, int(statusRole)))
	if e.Status, e.Sizeless = code, !o.has(sizeRole); e.Sizeless || f.guessed {
		if err := f.checkRequest(o, line, n > 0); err != nil {
			return err
		}
	}
	size := o.text(line, int(sizeRole))
	if e.Size, n = number(size); n != len(size) && !bytes.EqualFold(size, []byte("null")) {
		return errSize
	}
	if o.has(timeRole) {
		// With the byte after it, by which the clock knows the last time again.
		text := o.text(line, int(timeRole))
		if e.Second, n = p.clock.any(bytes.TrimPrefix(text[:len(text)+1], []byte("["))); n == 0 {
			return errTime
		}
	}
	if f.need.Duration {
		f.readDuration(o, line, e)
	}
	if p.readsText {
		f.readText(p, line, e)
	}
	return nil
}

// checkRequest tells a request from a message.
func (f *jsonFormat) checkRequest(o *object, line []byte, hasStatus bool) error {
	hasSize := o.has(sizeRole)
	if hasSize && hasStatus {
		return nil
	}
	// Caddy's errors and debug messages have all of their request but its size.
	if logger := o.text(line, loggerSlot); bytes.HasPrefix(logger, []byte("http.")) && !bytes.HasPrefix(logger, []byte("http.log.access")) {
		return ErrNoRequest
	}
	switch request := hasSize && o.has(methodRole) || hasStatus && (o.has(methodRole) || o.has(pathRole) || f.named[statusRole]); {
	case request && f.named[sizeRole]:
		return errNoSizeName
	case request:
		return nil
	case o.values[messageSlot].rank != 0 && !hasClues(line):
		return ErrNoRequest
	}
	return errNoNames
}

func (f *jsonFormat) readDuration(o *object, line []byte, e *Entry) {
	if !o.has(durationRole) {
		e.Untimed = !f.named[durationRole]
		return
	}
	text, unit := o.text(line, int(durationRole)), time.Duration(o.values[durationRole].unit)
	if len(text) == 0 || !isDigit(text[0]) { // "-", -1 or null
		return
	}
	if !isDigit(text[len(text)-1]) {
		e.Nanos, _ = withUnit(text)
		return
	}
	if unit == byServer {
		unit = time.Duration(o.values[serverSlot].unit)
	}
	if f.named[durationRole] {
		unit = cmp.Or(unit, time.Second)
	} else if unit == 0 || unit == time.Second && len(text) > 3 && digits(text[:4]) >= 0 && indexEither(text, '.', 'e') == len(text) {
		// So many whole seconds are some other unit under the usual name.
		e.Untimed = true
		return
	}
	e.Nanos = wholeDuration(text, unit)
}

func (f *jsonFormat) readText(p *Parser, line []byte, e *Entry) {
	text := func(slot int, needed bool) []byte {
		if !needed || p.object.values[slot].rank == 0 {
			return nil
		}
		v := &p.object.values[slot]
		if text := line[v.start:v.end]; line[v.end] == '"' || string(text) != "null" {
			return p.unescaped(text)
		}
		return nil
	}
	e.Host, e.Method = text(int(hostRole), f.need.Host), firstWord(text(int(methodRole), f.need.Method))
	e.Agent, e.Referer = text(int(agentRole), f.need.Agent), text(int(refererRole), f.need.Referer)
	if f.need.Client {
		e.Client = clientOf(text(int(clientRole), true))
	}
	if target := text(int(pathRole), f.need.Path); len(target) > 0 {
		if target[0] != '/' && len(firstWord(target)) < len(target) {
			target = requestTarget(target)
		}
		e.Path = pathOf(target)
	}
	for i := range e.Fields {
		e.Fields[i] = text(fieldSlots+i, true)
	}
}
