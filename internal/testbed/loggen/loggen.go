// Package loggen makes up access logs, for the first try, the demo, tests and
// benchmarks. The same seed gives the same lines.
package loggen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

var (
	hosts    = []string{"shop.example.com", "shop.example.com", "api.example.com", "static.example.com"}
	methods  = []string{"GET", "GET", "GET", "GET", "POST", "HEAD"}
	sections = []string{"products", "basket", "assets/img", "api/v2/orders", "search"}
	agents   = []string{
		"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) " +
			"AppleWebKit/537.36 (KHTML, like Gecko) Chrome/138.0.0.0 Safari/537.36",
		"curl/8.14.1",
	}
)

// Request is what one line says.
type Request struct {
	Time   time.Time
	Status int
	Size   int64
	// Duration is in whole milliseconds, as nginx logs it.
	Duration                   time.Duration
	Host, Method, Client, Path string
	agent                      string
}

// Generator is not safe for concurrent use.
type Generator struct{ random, durations *rand.Rand }

// New returns the generator of a seed.
func New(seed uint64) Generator {
	return Generator{rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))}
}

// At returns a request that ended at a time.
func (g Generator) At(t time.Time) Request {
	pick := func(from []string) string { return from[g.random.IntN(len(from))] }
	r := Request{
		Time:   t,
		Status: 200,
		Size:   int64(g.random.ExpFloat64() * 12_000),
		Host:   pick(hosts),
		Method: pick(methods),
		agent:  pick(agents),
		Client: fmt.Sprintf("198.51.100.%d", g.random.IntN(256)),
		Path:   fmt.Sprintf("/%s/%d", pick(sections), g.random.IntN(100_000)),
	}
	switch n := g.random.IntN(100); {
	case n < 1:
		r.Status = 502
		r.Size = 157
	case n < 5:
		r.Status = 404
		r.Size = 153
	case n < 15:
		r.Status = 304
		r.Size = 0
	}
	// Durations are log-normal around 20 ms, but a search takes five times as long.
	ms := 20 * math.Exp(g.durations.NormFloat64())
	if strings.HasPrefix(r.Path, "/search/") {
		ms *= 5
	}
	r.Duration = time.Duration(ms) * time.Millisecond
	return r
}

// Bursty yields the requests of a stretch of time: a steady rate each second
// and, about every five minutes, ten times that for up to half a minute.
func (g Generator) Bursty(start time.Time, length time.Duration, rate int) func(yield func(Request) bool) {
	return func(yield func(Request) bool) {
		burst := 0
		for t := start; t.Before(start.Add(length)); t = t.Add(time.Second) {
			n := g.random.IntN(2*rate + 1)
			burst--
			if burst < 0 && g.random.IntN(300) == 0 {
				burst = 5 + g.random.IntN(26)
			}
			if burst > 0 {
				n *= 10
			}
			for range n {
				if !yield(g.At(t)) {
					return
				}
			}
		}
	}
}

// Combined returns the line in nginx's and Apache's default format.
func (r Request) Combined() string {
	return fmt.Sprintf("%s - - [%s] \"%s %s HTTP/1.1\" %d %d \"https://%s/\" %q\n",
		r.Client, r.Time.Format("02/Jan/2006:15:04:05 -0700"), r.Method, r.Path, r.Status, r.Size, r.Host, r.agent)
}

// VhostCombined returns the line with Apache's virtual host before it.
func (r Request) VhostCombined() string { return r.Host + ":443 " + r.Combined() }

// JSON returns the line as a typical nginx log_format with escape=json has it.
func (r Request) JSON() string {
	return fmt.Sprintf(`{"time":%q,"remote_addr":%q,"host":%q,"method":%q,"uri":%q,`+
		`"status":%d,"body_bytes_sent":%d,"referer":"https://%[3]s/","agent":%[8]q}`+"\n",
		r.Time.Format(time.RFC3339), r.Client, r.Host, r.Method, r.Path, r.Status, r.Size, r.agent)
}

// TimedFormat is the nginx log_format of [Request.Timed].
const TimedFormat = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent ` +
	`"$http_referer" "$http_user_agent" $request_time`

// Timed returns the combined line with the bare duration after it.
func (r Request) Timed() string { return r.withDuration(r.Combined(), "\n", " %.3f\n") }

// Labelled returns the line of [Request.VhostCombined] with rt= and the
// duration after it, which needs no format to be read.
func (r Request) Labelled() string { return r.withDuration(r.VhostCombined(), "\n", " rt=%.3f\n") }

// TimedJSON returns the line of [Request.JSON] with the duration in it.
func (r Request) TimedJSON() string {
	return r.withDuration(r.JSON(), "}\n", `,"request_time":%.3f}`+"\n")
}

func (r Request) withDuration(line, oldEnd, newEnd string) string {
	return strings.TrimSuffix(line, oldEnd) + fmt.Sprintf(newEnd, r.Duration.Seconds())
}
