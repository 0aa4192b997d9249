package logformat

import (
	"bytes"
	"errors"
	"strings"
)

var (
	errNoTime   = errors.New(`it has no [time] followed by a "request"`)
	errNoStatus = errors.New(`it has no status and size after the "request"`)
	errS3       = errors.New(`it is from an S3 bucket, whose size is in another column: set format = "s3"`)
)

// combined reads any line of the form: lead [time] … "request" status size tail
type combined struct {
	need Need
	// layouts are the usual forms of such lines, which give names to their fields.
	layouts firstFit
}

func newCombined(need *Need) reader {
	var onlyFields Need
	for _, field := range need.Fields {
		onlyFields.Fields = append(onlyFields.Fields, nginxName(field))
	}
	ingress := compileLayout(nginx, nginxIngress, &onlyFields)
	ingress.requireUpTo("$proxy_upstream_name")
	return &combined{need: *need, layouts: firstFit{ingress, compileLayout(nginx, nginxMainLayout, &onlyFields)}}
}

// nginxNames translates Apache's names for the fields of the combined format.
var nginxNames = map[string]string{
	"%h": "$remote_addr", "%a": "$remote_addr", "%u": "$remote_user", "%r": "$request",
	"%s": "$status", "%>s": "$status", "%b": "$body_bytes_sent",
}

func nginxName(field string) string {
	isHeader := strings.HasPrefix(field, "%{") && strings.HasSuffix(field, "}i")
	if isHeader {
		header := field[len("%{") : len(field)-len("}i")]
		return "$http_" + strings.ReplaceAll(header, "-", "_")
	}
	name, isApaches := nginxNames[field]
	if isApaches {
		return name
	}
	return field
}

func (f *combined) has(field string) bool { return f.layouts.has(nginxName(field)) }

func (f *combined) read(p *Parser, line []byte, e *Entry) error {
	// A line that starts with its time is Envoy's, whose size is elsewhere.
	leadEnd := 1 + bytes.IndexByte(line[1:], '[')
	last := &p.combinedTime // from the bracket to the request's quote
	requestStart := leadEnd + last.text.length
	e.stamp = last.stamp
	if leadEnd == 0 || !last.canCompare(line[leadEnd:]) || !last.text.starts(firstBytes(line[leadEnd:])) {
		var err error
		leadEnd, requestStart, err = findTime(&p.clock, line, e)
		if err != nil {
			return err
		}
		if !bytes.Contains(line[leadEnd:requestStart], []byte(".")) { // a fraction does not repeat
			last.remember(line[leadEnd:requestStart], e.stamp)
		}
	}

	// Some servers do not escape quotes, so one that no status follows is a part of the request.
	rest := line[requestStart:]
	length := 0
	for length == 0 {
		quote := closingQuote(rest)
		if quote < 0 {
			return errNoStatus
		}
		rest = rest[quote+1:]
		length = readStatusAndSize(rest, e)
	}
	tail := rest[length:]

	if e.Sizeless {
		p.findings |= foundEarlyLine
	}
	e.Untimed = !mayHaveDuration(tail) || !readTailDuration(tail, e)
	if p.readsText {
		request := line[requestStart : len(line)-len(rest)-1]
		f.readText(p, line[:leadEnd], request, tail, e)
		if len(e.Fields) > 0 {
			f.readFields(p, line, leadEnd, tail, e)
		}
	}
	return nil
}

// findTime reads the time, and returns where its bracket is and where the request's text begins.
func findTime(c *clock, line []byte, e *Entry) (leadEnd, requestStart int, err error) {
	start, end := nextTime(c, line, 1, e)
	if start < 0 {
		return 0, 0, errNoTime
	}
	requestFollows := end+1 < len(line) && line[end+1] == '"'
	if requestFollows {
		return start, end + 2, nil
	}

	// A user name can look like a time, but cannot hold a bare quote. So the time that counts is the last before one.
	quote := bytes.IndexByte(line[end:], '"')
	if quote < 0 {
		return 0, 0, errNoTime
	}
	beforeQuote := line[:end+quote]
	for {
		laterStart, laterEnd := nextTime(c, beforeQuote, end, e)
		if laterStart < 0 {
			break
		}
		start = laterStart
		end = laterEnd
	}
	if hasS3Operation(beforeQuote[end:]) {
		return 0, 0, errS3
	}
	return start, len(beforeQuote) + 1, nil
}

// nextTime reads the first "[time]" from an index on, and returns where it is. The start is -1 if there is none.
func nextTime(c *clock, line []byte, from int, e *Entry) (start, end int) {
	for {
		bracket := bytes.IndexByte(line[from:], '[')
		if bracket < 0 {
			return -1, -1
		}
		from += bracket + 1
		stamp, length := c.readDate(line[from:])
		closing := from + length
		if length > 0 && closing < len(line) && line[closing] == ']' {
			e.stamp = stamp
			return from - 1, closing + 1
		}
	}
}

// readStatusAndSize returns the length of the " 200 512" that text starts with, or 0.
func readStatusAndSize(text []byte, e *Entry) (length int) {
	const usualSizeAt = len(" 200 ")
	if len(text) <= usualSizeAt || text[0] != ' ' || text[usualSizeAt-1] != ' ' {
		return readOddStatusAndSize(text, e)
	}
	code, isCode := threeDigits(text[1:])
	size, sizeLength := number(text[usualSizeAt:])
	length = usualSizeAt + sizeLength
	if !isCode || sizeLength == 0 || goesOn(text, length) {
		return readOddStatusAndSize(text, e)
	}
	e.Status = code
	e.Size = size
	e.Sizeless = false
	return length
}

// readOddStatusAndSize also takes tabs, a request with no answer, and an early size.
func readOddStatusAndSize(text []byte, e *Entry) (length int) {
	if len(text) == 0 || !isSpace(text[0]) {
		return 0
	}
	e.Status, length = status(text[1:])
	sizeAt := 1 + length + 1
	if length == 0 || sizeAt > len(text) || goesOn(text, sizeAt-1) {
		return 0
	}
	e.Size, length = number(text[sizeAt:])
	e.Sizeless = length == 0
	if e.Sizeless {
		length = earlySize(text[sizeAt:])
	}
	if length == 0 || goesOn(text, sizeAt+length) {
		return 0
	}
	return sizeAt + length
}

// goesOn reports whether a word of text reaches an index.
func goesOn(text []byte, i int) bool { return i < len(text) && !isSpace(text[i]) }

func (f *combined) readText(p *Parser, lead, request, tail []byte, e *Entry) {
	if f.need.Host || f.need.Client {
		e.Host = virtualHost(lead)
	}
	if f.need.Client {
		if e.Host != nil {
			lead = lead[len(e.Host)+1:]
		}
		e.peer = leadingList(lead)
		if p.looksForForwarded() {
			e.forwarded = findForwarded(lead[len(e.peer):], tail)
		}
	}
	if f.need.Method {
		e.Method = firstWord(request)
	}
	if f.need.Path {
		e.Path = pathOf(requestTarget(request))
	}
	if f.need.Referer || f.need.Agent {
		e.Referer, tail = cutQuoted(tail)
	}
	if f.need.Agent {
		e.Agent, _ = cutQuoted(tail)
	}
}

// readFields reads Need.Fields by the first layout that fits. A line that fits none has no fields.
func (f *combined) readFields(p *Parser, line []byte, leadEnd int, tail []byte, e *Entry) {
	host := virtualHost(line[:leadEnd])
	if host != nil {
		line = line[len(host)+1:]
	}
	p.indented = false
	// Failing to match ingress-nginx's layout, which has brackets in its tail, costs more than matching the other.
	layouts := f.layouts
	if bytes.IndexByte(tail, '[') < 0 {
		layouts = layouts[1:]
	}
	counted := *e
	_ = layouts.read(p, line, e)
	*e = counted
}

// cutQuoted returns the inside of the ` "text"` that fields start with, and the rest.
func cutQuoted(fields []byte) (text, rest []byte) {
	if len(fields) < 2 || fields[1] != '"' {
		return nil, nil
	}
	text = fields[2:]
	end := closingQuote(text)
	if end < 0 {
		return text, nil
	}
	return text[:end], text[end+1:]
}

// virtualHost returns the first of the fields "host client ident user ", which
// it tells from a list of clients and from a user name with a space.
func virtualHost(lead []byte) []byte {
	host := lead[:indexOrEnd(lead, ' ')]
	rest := lead[len(host):]
	identFollows := bytes.HasPrefix(rest, []byte(" - "))
	if len(host) == 0 || identFollows {
		return nil
	}
	startsList := host[0] == '"' || host[len(host)-1] == ','
	if startsList || bytes.Count(rest, []byte(" ")) < 4 {
		return nil
	}
	return host
}

// leadingList returns the first field of text, in which a space may follow each comma.
func leadingList(text []byte) []byte {
	end := indexOrEnd(text, ' ')
	for end > 0 && end < len(text) && text[end-1] == ',' {
		end += 1 + indexOrEnd(text[end+1:], ' ')
	}
	return text[:end]
}
