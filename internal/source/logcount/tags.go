package logcount

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// maxRawBytes is as much of a value as can reach a tag.
const maxRawBytes = 300

// methods are those of HTTP and WebDAV. Scanners send anything at all.
var methods = strings.Fields("GET HEAD POST PUT DELETE CONNECT OPTIONS TRACE PATCH QUERY PURGE PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH")

type tags struct{ code, file, method, vhost bool }

func newTags(names []string) (t tags, err error) {
	known := map[string]*bool{"code": &t.code, "file": &t.file, "method": &t.method, "vhost": &t.vhost}
	for _, name := range names {
		set := known[strings.ToLower(strings.TrimSpace(name))]
		if set == nil {
			return t, fmt.Errorf("tags: %.80q is not one of vhost, code, method and file", name)
		}
		*set = true
	}
	return t, nil
}

func (t tags) varyByLine() bool { return t.code || t.method || t.vhost }

// appendRaw appends bytes that differ for any two lines whose tags differ.
func (t tags) appendRaw(raw []byte, file string, e *logformat.Entry) []byte {
	if t.code {
		raw = append(raw, byte(e.Status>>8), byte(e.Status))
	}
	if t.file {
		raw = append(append(raw, file...), 0)
	}
	if t.method {
		raw = append(append(raw, e.Method[:min(len(e.Method), maxRawBytes)]...), ' ')
	}
	if t.vhost {
		raw = append(raw, e.Host[:min(len(e.Host), maxRawBytes)]...)
	}
	return raw
}

// key returns what follows a counter's name in the key of a line's series.
func (t tags) key(file string, e *logformat.Entry) (k series.Key) {
	if t.code {
		k = k.With("code", strconv.Itoa(e.Status))
	}
	if t.file {
		k = k.With("file", file)
	}
	if t.method {
		method := strings.ToUpper(string(e.Method))
		if !slices.Contains(methods, method) {
			method = series.Other
		}
		k = k.With("method", method)
	}
	if t.vhost {
		k = k.With("vhost", hostName(string(e.Host[:min(len(e.Host), maxRawBytes)])))
	}
	return k
}

// hostName drops the port, the final dot and the case, none of which make another site.
func hostName(host string) string {
	if i := strings.LastIndexByte(host, ':'); i >= 0 && (strings.Count(host, ":") == 1 || host[max(i-1, 0)] == ']') {
		host = host[:i]
	}
	if host == "-" {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
