package logcount

import (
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
func (f *File) raw(t *Tag) []byte {
	e := &f.entry
	var value []byte
	switch t.source {
	case fromCode:
		f.scratch = binary.BigEndian.AppendUint16(f.scratch[:0], uint16(e.Status))
		return f.scratch
	case fromRoute:
		f.scratch = f.counter.kind.Routes.Append(f.scratch[:0], e.Path, e.Status)
		return f.scratch
	case fromFile:
		return f.name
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
	return value[:min(len(value), maxRawBytes)]
}

// Value returns a tag's value in the last line that was parsed.
func (f *File) Value(t Tag) string {
	value := string(f.raw(&t))
	switch t.source {
	case fromCode:
		value = strconv.Itoa(f.entry.Status)
	case fromMethod:
		value = methodName(value)
	case fromVhost:
		value = hostName(value)
	}
	if value == "-" {
		return series.Unknown
	}
	return series.Clean(value)
}

// item returns the last line's value of something that is ranked. It is good until the next call.
func (f *File) item(t *Tag) []byte {
	if t.source == fromVhost {
		return []byte(f.Value(*t))
	}
	return f.raw(t)
}

// key returns what follows a counter's name in the key of the last line's series.
func (f *File) key(tags []Tag) series.Key {
	var key series.Key
	for _, tag := range tags {
		key = key.With(tag.Name, f.Value(tag))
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

// hostName drops the port, the final dot and the case, none of which make another site.
func hostName(host string) string {
	colon := strings.LastIndexByte(host, ':')
	afterName := strings.Count(host, ":") == 1
	afterIPv6 := colon > 0 && host[colon-1] == ']'
	if afterName || afterIPv6 {
		host = host[:colon]
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
