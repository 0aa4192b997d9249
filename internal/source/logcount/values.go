package logcount

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// maxRawBytes is as much of a value as can reach a tag.
const maxRawBytes = 300

// methods are those of HTTP and WebDAV. Scanners send anything at all.
var methods = []string{
	"GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH", "QUERY", "PURGE",
	"PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH",
}

// raw returns bytes that differ for any two lines whose values of a tag differ.
// They are good until the next call.
func (l *Line) raw(t *Tag) []byte {
	value := l.whole(t)
	return value[:min(len(value), maxRawBytes)]
}

// whole is raw, of any length.
func (l *Line) whole(t *Tag) []byte {
	e := &l.entry
	var value []byte
	switch t.part {
	case fromCode:
		l.scratch = binary.BigEndian.AppendUint16(l.scratch[:0], uint16(e.Status))
		return l.scratch
	case fromRoute:
		return l.routeName()
	case fromPair:
		return l.pairItem(t)
	case fromFile:
		return l.name
	case fromField:
		value = e.Fields[t.field]
	case fromMethod:
		value = e.Method
	case fromVhost:
		value = e.Host
	case fromClient:
		value = e.Client
	case fromPath:
		value = e.Path
	case fromAgent:
		value = e.Agent
	case fromReferer:
		value = e.Referer
	}
	return value
}

// Value returns a tag's value in the last line that was parsed.
func (l *Line) Value(t Tag) string {
	value := string(l.raw(&t))
	switch t.part {
	case fromCode:
		value = strconv.Itoa(l.entry.Status)
	case fromMethod:
		value = methodName(value)
	case fromVhost:
		value = strings.ToLower(string(hostName([]byte(value))))
	}
	if value == "-" {
		return series.Unknown
	}
	return series.Clean(value)
}

// item returns the last line's value of something that is ranked. It is good until the next call.
func (l *Line) item(t *Tag) []byte {
	if t.part == fromVhost {
		return l.shown(t)
	}
	return l.raw(t)
}

// key returns what follows a counter's name in the key of the last line's series.
func (l *Line) key(tags []Tag) series.Key {
	var key series.Key
	for _, tag := range tags {
		key = key.With(tag.Name, l.Value(tag))
	}
	return key
}

func methodName(method string) string {
	method = strings.ToUpper(method)
	if !slices.Contains(methods, method) {
		return series.Other
	}
	return method
}

// hostName drops the port and the final dot. Like the case, they do not make another site.
func hostName(host []byte) []byte {
	if colon := bytes.LastIndexByte(host, ':'); colon >= 0 {
		afterName := bytes.IndexByte(host, ':') == colon
		afterIPv6 := colon > 0 && host[colon-1] == ']'
		if afterName || afterIPv6 {
			host = host[:colon]
		}
	}
	return bytes.TrimSuffix(host, []byte("."))
}
