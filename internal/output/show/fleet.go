package show

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/points"
)

// Fleet is the answer to a question about one block's prefix. Its JSON is what scripts read.
type Fleet struct {
	Prefix string `json:"prefix"`
	// Question is the whole of it, in words.
	Question string `json:"question"`
	// Time is when the windows end, and Earliest the first such time that can be asked for.
	Time     time.Time `json:"time"`
	Earliest time.Time `json:"earliest,omitzero"`
	// Window is the one that Traffic is about.
	Window string `json:"window"`
	// Notes say why something is marked or left out, where no host is the cause.
	Notes    []string  `json:"notes"`
	Missing  []Absence `json:"missing"`
	Traffic  []Traffic `json:"traffic"`
	Counters []Counter `json:"counters"`
	Timers   []Timer   `json:"timers"`
	// Splits has the rows of applications' counters and timers, if the question has --by.
	Splits []Split `json:"splits,omitempty"`
	// Keys are the present values of those of layout total. Their windows are among the counters.
	Keys    []Key    `json:"keys"`
	Writers []Writer `json:"writers"`
	// Require has each condition of --require, for each origin that it is about.
	Require []question.Result `json:"require,omitempty"`
	// Before is the answer to the same question, as long before as --compare says.
	Before *Fleet `json:"before,omitempty"`

	order   Order
	unknown error
	// isEarly is set on what [Options.Early] is given.
	isEarly bool
	// isPartial is set if the counting of requests began within a past or compared window.
	isPartial bool

	countersBefore map[seriesID]*Counter
	timersBefore   map[seriesID]*Timer
}

// UnknownName returns the error that [Options.Lenient] held back, or nil.
func (f *Fleet) UnknownName() error { return f.unknown }

// IsEmpty reports whether nothing is counted under the prefix, or nothing that the question is about.
func (f *Fleet) IsEmpty() bool { return len(f.Counters)+len(f.Keys)+len(f.Writers) == 0 }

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
	// Tags and Labels are the names that there are.
	Tags   []string `json:"tags"`
	Labels []string `json:"labels"`
	// Ranked are the names that have top items, whether or not any is in this answer.
	Ranked []string `json:"-"`
	// By has the names that Rows are split by, with commas between them.
	By       string     `json:"by,omitempty"`
	Rows     []Row      `json:"rows"`
	Tops     []Top      `json:"top"`
	Distinct []Distinct `json:"distinct"`
	// Tables has one for each label and then each tag, if [Options.Tables] is set.
	Tables []Table `json:"tables,omitempty"`
	// The timelines are there if [Options.Timeline] is set. The steps of latency may be wider, and end earlier.
	Timeline        []Step      `json:"timeline,omitempty"`
	LatencyTimeline []TimerStep `json:"latency_timeline,omitempty"`
}

// Split is an application's counter or timer in the fleet's Window, split by some names.
// A row's Requests has the counter's total, and its Latency the timer's durations.
type Split struct {
	Counter string `json:"counter"`
	By      string `json:"by"`
	Rows    []Row  `json:"rows"`
}

// Table is the requests, split by one name.
type Table struct {
	By      string `json:"by"`
	IsLabel bool   `json:"label"`
	Rows    []Row  `json:"rows"`
}

// Span is the time of a step. A timeline ends at the present, whatever time is asked for.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Seconds is how much of it lies after counting began. With none, the step has no number, and not one of 0.
	Seconds int64 `json:"seconds"`
}

// Step is the requests in one step of a timeline. A part that is not known is nil.
type Step struct {
	Span
	Requests *Requests `json:"requests"`
	Bytes    *Amount   `json:"bytes"`
}

// CounterStep is a counter's total in one step of a timeline.
type CounterStep struct {
	Span
	Amount
}

// TimerStep is a timer's durations in one step of a timeline.
type TimerStep struct {
	Span
	Latency
}

// Distinct is about how many different values there were, in a window that ends at Time.
type Distinct struct {
	By      string    `json:"by"`
	Count   int64     `json:"count"`
	Time    time.Time `json:"time"`
	Missing int       `json:"missing"`
}

// Row is some of the requests in a window. A part that is not known is nil.
type Row struct {
	// Name is the row's values in the order of the names that it is split by, with spaces between them.
	Name string `json:"name,omitempty"`
	// Values has the same by name. A tag that the requests lack is not in it.
	Values map[string]string `json:"values,omitempty"`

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
	Sum1xx     int64   `json:"sum_1xx"`
	Sum2xx     int64   `json:"sum_2xx"`
	Sum3xx     int64   `json:"sum_3xx"`
	Sum4xx     int64   `json:"sum_4xx"`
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
	State  State             `json:"state"`
	Labels map[string]string `json:"labels,omitempty"`
	// Reasons are why it is missing from the window.
	Reasons []string `json:"reasons,omitempty"`
	// MostErrors names the row, by the tags in By, that has most of the host's 5xx.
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

// Timer is an application's timer, other than that of requests, in the fleet's Window.
type Timer struct {
	Name string            `json:"counter"`
	Tags map[string]string `json:"tags,omitempty"`
	Latency
	// Timeline is there if [Options.Timeline] is set, and the timer has no tags.
	Timeline []TimerStep `json:"timeline,omitempty"`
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
	// Timeline is there if [Options.Timeline] is set, and the counter has no tags.
	Timeline []CounterStep `json:"timeline,omitempty"`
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

// Writer is an agent, a feed or a Go service.
type Writer struct {
	Host   string `json:"host"`
	Origin string `json:"origin"`
	// Source names a StatsD listener or a feed. It is empty for logs and Go services.
	Source  string `json:"source,omitempty"`
	Version string `json:"version"`
	// Share is its part of its origin's trend, by requests if it counts those.
	Share float64 `json:"share"`
	// LagSeconds is how far its counts are behind the present.
	LagSeconds int64 `json:"lag_seconds"`
	Reporter   bool  `json:"reporter"`
	Missing    bool  `json:"missing"`
	Stopped    bool  `json:"stopped"`
	Retired    bool  `json:"retired"`
	// Health has those figures of a feed that are not 0, such as values_refused. They count from its start.
	Health map[string]int64 `json:"health,omitempty"`
}
