package fleet

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/felixge/httpsnoop"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// Handler wraps next so that each response adds 1 to the counter "requests" and
// the size of its body to "bytes", by status class and under the given tags,
// when it ends. A hijacked connection counts as 1xx and a panic as 5xx. The
// ResponseWriter keeps its Flusher, Hijacker and ReaderFrom.
func (w *Writer) Handler(next http.Handler, tags map[string]string) (http.Handler, error) {
	requests, err := w.counter("requests", tags, true)
	if err != nil {
		return nil, err
	}
	bytes, err := w.counter("bytes", tags, true)
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var seen response
		class := series.ClassOf(http.StatusInternalServerError)
		defer func() {
			requests.add(class, 1)
			if r.Method != http.MethodHead { // net/http takes a body for it, and sends none
				bytes.add(class, seen.bytes)
			}
		}()
		next.ServeHTTP(httpsnoop.Wrap(rw, seen.hooks()), r)
		seen.settle(http.StatusOK)
		class = series.ClassOf(seen.status)
	}), nil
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
