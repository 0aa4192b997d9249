package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// Lines says what became of the logs' lines. Those that were read are the
// requests that count, and the rejected, the excluded and those outside the span.
type Lines struct {
	Read     int64 `json:"read"`
	Rejected int64 `json:"rejected"`
	Excluded int64 `json:"excluded"`
	Outside  int64 `json:"outside"`
	// Lost are those of the rejected that look like requests.
	Lost int64 `json:"rejected_requests"`
	// Rejections are few, since no reason quotes its line.
	Rejections []Rejection `json:"rejections,omitempty"`

	accepted int64
}

// Rejection is the lines that were rejected for one reason, and the start of one of them.
type Rejection struct {
	Reason  string `json:"reason"`
	Lines   int64  `json:"lines"`
	File    string `json:"file"`
	Example string `json:"example"`
}

func (r Rejection) String() string {
	return fmt.Sprintf("%s rejected because %s, as in %s: %s", plural(r.Lines, "line"), r.Reason, r.File, r.Example)
}

func (l *Lines) reject(file string, line []byte, reason error) {
	if logformat.LooksLikeRequest(line) {
		l.Lost++
	}
	r := l.rejection(reason.Error())
	if r.Lines++; r.Lines == 1 {
		r.File, r.Example = file, warn.Printable(logcount.Sample(line))
	}
}

func (l *Lines) rejection(reason string) *Rejection {
	i := slices.IndexFunc(l.Rejections, func(r Rejection) bool { return r.Reason == reason })
	if i < 0 {
		i, l.Rejections = len(l.Rejections), append(l.Rejections, Rejection{Reason: reason})
	}
	return &l.Rejections[i]
}

func (l *Lines) merge(o *Lines) {
	l.accepted, l.Rejected, l.Excluded, l.Lost = l.accepted+o.accepted, l.Rejected+o.Rejected, l.Excluded+o.Excluded, l.Lost+o.Lost
	for _, theirs := range o.Rejections {
		if ours := l.rejection(theirs.Reason); ours.Lines == 0 {
			*ours = theirs
		} else {
			ours.Lines += theirs.Lines
		}
	}
}

func (l *Lines) sorted() []Rejection {
	return slices.SortedFunc(slices.Values(l.Rejections), func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(b.Lines, a.Lines), cmp.Compare(a.Reason, b.Reason))
	})
}

func (l *Lines) warnings() (warnings []string) {
	for _, r := range l.Rejections {
		warnings = append(warnings, r.String())
	}
	if l.Lost > 0 {
		warnings = append(warnings, fmt.Sprintf("The totals may lack %s that could not be read.", plural(l.Lost, "request")))
	}
	return warnings
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return screen.Count(n) + " " + noun
}
