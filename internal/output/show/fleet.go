package show

import (
	"time"

	"github.com/trailcount/trailcount/internal/output/points"
)

// Fleet is what one block's prefix looks like. Its JSON is what scripts read, and
// docs/show.md describes it.
type Fleet struct {
	Prefix string    `json:"prefix"`
	Time   time.Time `json:"time"`
	// Window is the one that Traffic is about.
	Window string `json:"window"`
	// Notes say why something is marked or left out, where no host is the cause.
	Notes    []string  `json:"notes"`
	Missing  []Absence `json:"missing"`
	Traffic  []Traffic `json:"traffic"`
	Counters []Counter `json:"counters"`
	Timers   []Timer   `json:"timers"`
	// Keys are the present values of those of layout total. Their windows are among the counters.
	Keys    []Key    `json:"keys"`
	Writers []Writer `json:"writers"`
}

// Absence is a host that is missing from some windows for one reason.
type Absence struct {
	Host       string   `json:"host"`
	Origin     string   `json:"origin"`
	Reason     string   `json:"reason"`
	LagSeconds int64    `json:"lag_seconds"`
	Windows    []string `json:"windows"`
}

// Traffic is the requests of one origin in one window. Logs and Go services are
// kept apart, since both may have seen the same request.
type Traffic struct {
	Origin string `json:"origin"`
	Total  Row    `json:"total"`
	Hosts  []Host `json:"hosts"`
	// Tags are those that there are, and By is the one that Rows are split by.
	Tags []string `json:"tags"`
	By   string   `json:"by,omitempty"`
	Rows []Row    `json:"rows"`
	Tops []Top    `json:"top"`
}

// Row is some of the requests in a window. A part that is not known is nil.
type Row struct {
	Name     string    `json:"name,omitempty"`
	Requests *Requests `json:"requests"`
	Bytes    *Amount   `json:"bytes"`
	Latency  *Latency  `json:"latency"`
}

// Amount is a total, which may be wrong if Missing is not 0.
type Amount struct {
	Sum     int64 `json:"sum"`
	Missing int   `json:"missing"`
}

// Requests is a number of requests, and how many of them failed.
type Requests struct {
	Amount
	Sum5xx     int64   `json:"sum_5xx"`
	ErrorRatio float64 `json:"error_ratio"`
	Rate       float64 `json:"rate"`
}

// Latency has the fields of a trailcount_latency point. With a Count of 0, the durations are 0 too.
type Latency struct {
	Time time.Time `json:"time"`
	points.Durations
	Within  map[string]int64 `json:"within"`
	Missing int              `json:"missing"`
}

// Host is all the writers of an origin that have had one name.
type Host struct {
	Row
	State State `json:"state"`
	// Reasons are why it is missing from the window.
	Reasons []string `json:"reasons,omitempty"`
	// MostErrors is the value of the tag By that has most of the host's 5xx.
	MostErrors string `json:"most_errors,omitempty"`
	Version    string `json:"version"`
}

// Top is the heaviest items of one kind, in a window that ends at Time.
type Top struct {
	By      string    `json:"by"`
	Counter string    `json:"counter"`
	Time    time.Time `json:"time"`
	Items   []Item    `json:"items"`
	Missing int       `json:"missing"`
}

// Item has a true total between Sum and SumMax.
type Item struct {
	Item   string `json:"item"`
	Sum    int64  `json:"sum"`
	SumMax int64  `json:"sum_max"`
}

// Timer is a Go service's timer, other than that of requests, in the fleet's Window.
type Timer struct {
	Name string            `json:"counter"`
	Tags map[string]string `json:"tags,omitempty"`
	Latency
}

// Counter is one series in all windows.
type Counter struct {
	Prefix  string            `json:"prefix"`
	Origin  string            `json:"origin"`
	Name    string            `json:"counter"`
	Tags    map[string]string `json:"tags,omitempty"`
	Windows []Window          `json:"windows"`
	// Trend splits the last hour, or the longest window if that is shorter, into
	// equal steps. Tagged series have none.
	Trend []int64 `json:"trend,omitempty"`
}

// Window has the fields of a point.
type Window struct {
	Window  string `json:"window"`
	Sum     int64  `json:"sum"`
	Sum5xx  *int64 `json:"sum_5xx,omitempty"`
	Seconds int64  `json:"seconds"`
	Hosts   int    `json:"hosts"`
	Missing int    `json:"missing"`
	// Unsupported is set if no host keeps enough for the window, so that Sum means nothing.
	Unsupported bool `json:"unsupported,omitempty"`
}

// Key is the present value of a key that only grows.
type Key struct {
	Prefix string `json:"prefix"`
	Name   string `json:"counter"`
	// Value is null if no server has a number.
	Value *uint64 `json:"value"`
	Note  string  `json:"note"`
}

// Writer is an agent or a Go service.
type Writer struct {
	Host    string `json:"host"`
	Origin  string `json:"origin"`
	Version string `json:"version"`
	// Share is its part of its origin's trend, by requests if it counts those.
	Share float64 `json:"share"`
	// LagSeconds is how far its counts are behind the present.
	LagSeconds int64 `json:"lag_seconds"`
	Reporter   bool  `json:"reporter"`
	Missing    bool  `json:"missing"`
	Stopped    bool  `json:"stopped"`
	Retired    bool  `json:"retired"`
}
