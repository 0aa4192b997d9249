package fleet

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/felixge/httpsnoop"
)

// response is what a handler has sent.
type response struct {
	status int
	bytes  int64
}

// settle keeps the first final status, as net/http does.
func (r *response) settle(status int) {
	isFinal := status >= http.StatusOK || status == http.StatusSwitchingProtocols
	if isFinal && r.status == 0 {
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
