package fleet

import (
	"cmp"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/felixge/httpsnoop"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// maxRoutes limits the patterns whose series a handler keeps at hand.
const maxRoutes = 1000

// Handler wraps next so that each response, when it ends, adds 1 to the counter
// "requests" and the size of its body to "bytes", by status class and under the
// given tags, and is timed by the timer "requests". A hijacked connection counts as
// 1xx and is not timed, and a panic counts as 5xx. The ResponseWriter keeps its
// Flusher, Hijacker and ReaderFrom.
//
// Where an [http.ServeMux] serves the request, its pattern is the timer's tag
// "route". The counters get that tag too if they have no others, or if tags has
// "route" with an empty value.
//
// A tag may have the name of one of latency's fields, such as "count". The points of
// latency then have it as "tag_count", since a database could not keep the two apart.
func (w *Writer) Handler(next http.Handler, tags map[string]string) (http.Handler, error) {
	if err := w.labels.RefuseTags([]string{series.Route}); err != nil {
		return nil, err
	}
	h := &handler{writer: w, next: next, tags: maps.Clone(tags), routes: map[string]*meters{}}
	plain, err := h.newMeters("")
	if err != nil {
		return nil, err
	}
	h.plain = plain
	return h, nil
}

type handler struct {
	writer *Writer
	next   http.Handler
	tags   map[string]string
	plain  *meters // for a request with no pattern

	mu     sync.RWMutex
	routes map[string]*meters
}

// meters are the series of one route.
type meters struct {
	requests, bytes *Counter
	timer           *Timer
}

func (h *handler) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	var seen response
	start := time.Now()
	class := series.ClassOf(http.StatusInternalServerError) // which it stays if next panics
	defer func() {
		m := h.meters(r.Pattern) // which a ServeMux has set by now
		m.requests.add(class, 1)
		if r.Method != http.MethodHead { // net/http takes a body for it, and sends none
			m.bytes.add(class, seen.bytes)
		}
		if seen.status != http.StatusSwitchingProtocols {
			m.timer.Since(start)
		}
	}()
	h.next.ServeHTTP(httpsnoop.Wrap(rw, seen.hooks()), r)
	seen.settle(http.StatusOK)
	class = series.ClassOf(seen.status)
}

func (h *handler) meters(pattern string) *meters {
	if pattern == "" {
		return h.plain
	}
	h.mu.RLock()
	m := h.routes[pattern]
	h.mu.RUnlock()
	if m != nil {
		return m
	}
	m, err := h.newMeters(pattern)
	if err != nil { // the same names have passed once
		m = h.plain
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.routes) < maxRoutes {
		h.routes[pattern] = m
	}
	return m
}

func (h *handler) newMeters(route string) (*meters, error) {
	if _, isMux := h.next.(*http.ServeMux); isMux && route == "" {
		route = "unmatched"
	}
	counted, timed := h.tagsFor(route)
	requests, requestsErr := h.counter("requests", counted)
	bytes, bytesErr := h.counter("bytes", counted)
	timer, timerErr := h.timer("requests", timed)
	if err := cmp.Or(requestsErr, bytesErr, timerErr); err != nil {
		return nil, err
	}
	return &meters{requests: requests, bytes: bytes, timer: timer}, nil
}

// tagsFor returns the tags of a route's counters, and those of its timer.
func (h *handler) tagsFor(route string) (counted, timed map[string]string) {
	fixedRoute, listsRoute := h.tags[series.Route]
	hasRoom := listsRoute || len(h.tags) < series.MaxTags
	if route == "" || fixedRoute != "" || !hasRoom {
		return h.tags, h.tags
	}
	withRoute := map[string]string{}
	maps.Copy(withRoute, h.tags)
	withRoute[series.Route] = route
	if listsRoute || len(h.tags) == 0 {
		return withRoute, withRoute
	}
	return h.tags, withRoute
}

func (h *handler) counter(name string, tags map[string]string) (*Counter, error) {
	key, err := h.writer.key(name, tags)
	if err != nil {
		return nil, err
	}
	return h.writer.buffer.counter(key, true)
}

// timer takes any tag that a counter takes, unlike [Writer.Timer].
func (h *handler) timer(name string, tags map[string]string) (*Timer, error) {
	key, err := h.writer.key(name, tags)
	if err != nil {
		return nil, err
	}
	return h.writer.buffer.timer(key)
}
