package fleet

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"net"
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
func (w *Writer) Handler(next http.Handler, tags map[string]string) (http.Handler, error) {
	h := &handler{writer: w, next: next, tags: maps.Clone(tags), routes: map[string]*meters{}}
	var err error
	if h.plain, err = h.newMeters(""); err != nil {
		return nil, err
	}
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
	start, class := time.Now(), series.ClassOf(http.StatusInternalServerError)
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
	counted, timed := h.tags, h.tags
	if given, listed := h.tags[series.Route]; route != "" && given == "" && (listed || len(h.tags) < series.MaxTags) {
		timed = map[string]string{}
		maps.Copy(timed, h.tags)
		if timed[series.Route] = route; listed || len(h.tags) == 0 {
			counted = timed
		}
	}
	requests, err := series.New("requests", counted)
	if err != nil {
		return nil, err
	}
	bytes, _ := series.New("bytes", counted) // the same tags have just passed
	timing, _ := series.New("requests", timed)
	var m meters
	var errs [3]error
	m.requests, errs[0] = h.writer.counter(requests, true)
	m.bytes, errs[1] = h.writer.counter(bytes, true)
	m.timer, errs[2] = h.writer.timer(timing)
	return &m, errors.Join(errs[:]...)
}

// response is what a handler has sent.
type response struct {
	status int
	bytes  int64
}

// settle keeps the first final status, as net/http does.
func (r *response) settle(status int) {
	if r.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		r.status = status
	}
}

func (r *response) wrote(n int64) {
	r.settle(http.StatusOK)
	r.bytes += n
}

func (r *response) hooks() httpsnoop.Hooks {
	return httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) {
				next(status)
				r.settle(status)
			}
		},
		Write: func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(p []byte) (int, error) {
				n, err := next(p)
				r.wrote(int64(n))
				return n, err
			}
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(src io.Reader) (int64, error) {
				n, err := next(src)
				r.wrote(n)
				return n, err
			}
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() {
				next()
				r.wrote(0)
			}
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) {
				conn, buffered, err := next()
				if err == nil {
					r.settle(http.StatusSwitchingProtocols)
				}
				return conn, buffered, err
			}
		},
	}
}
