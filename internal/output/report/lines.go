package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// Lines says what became of the logs' lines. Those that were read are the requests
// that count, and the rejected, the excluded, the filtered and those outside the span.
type Lines struct {
	Read     int64 `json:"read"`
	Rejected int64 `json:"rejected"`
	Excluded int64 `json:"excluded"`
	// Filtered are those that --where left out.
	Filtered int64 `json:"filtered,omitempty"`
	Outside  int64 `json:"outside"`
	// Lost are those of the rejected that look like requests.
	Lost int64 `json:"rejected_requests"`
	// Rejections are few, since lines that differ only in where they go wrong count together.
	Rejections []Rejection `json:"rejections,omitempty"`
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

// A stack trace among good lines hides no request. So many rejected lines
// in a row may, and fewer if no good line has come before them in their block.
const (
	suspectRun      = 100
	suspectFirstRun = 20
)

// findings are what some lines say, whichever span they are in.
type findings struct {
	accepted, rejected int64
	// earliest is the second of the earliest line that was accepted, or 0.
	earliest int64
	// lost counts the rejected lines that look like requests.
	lost       int64
	rejections []rejection
	// rejectedRun is how many lines have been rejected since one was accepted.
	rejectedRun   int
	hasSuspectRun bool
	// noticed is what the parsers have noticed, and noticedBy the same for each picker once batches are added up.
	noticed   logformat.Findings
	noticedBy map[*picker]logformat.Findings
	// seen says for each of a picker's watched names whether a line has had it.
	seen []bool
	// seenNames has the names of those, once the findings of several pickers are added up.
	seenNames map[string]bool
}

// rejection has the first example from the first of the plan's logs that has one.
type rejection struct {
	Rejection
	// cause is the same for all lines that are rejected for the same reason.
	cause      string
	fileNumber int
}

// accept notes the line that was parsed last.
func (f *findings) accept(p *picker, line *logcount.Line, second int64) {
	f.noteSecond(second)
	f.accepted++
	f.rejectedRun = 0
	for i, seen := range f.seen {
		if !seen {
			f.seen[i] = line.Has(&p.watched[i].Name)
		}
	}
}

func (f *findings) noteSecond(second int64) {
	if f.earliest == 0 || second < f.earliest {
		f.earliest = second
	}
}

func (f *findings) reject(s *input, line []byte, reason error) {
	f.rejected++
	f.rejectedRun++
	if f.rejectedRun >= suspectRun || (f.rejectedRun >= suspectFirstRun && f.accepted == 0) {
		f.hasSuspectRun = true
	}
	if logformat.LooksLikeRequest(line) {
		f.lost++
	}
	cause := logformat.Reason(reason)
	if known := f.rejection(cause); known != nil {
		known.Lines++
		return
	}
	first := Rejection{
		Reason:  reason.Error(),
		Lines:   1,
		File:    s.file.Name,
		Example: warn.Printable(logcount.Sample(line)),
	}
	f.rejections = append(f.rejections, rejection{Rejection: first, cause: cause, fileNumber: s.number})
}

// rejection returns that of a cause, or nil.
func (f *findings) rejection(cause string) *rejection {
	for i := range f.rejections {
		if f.rejections[i].cause == cause {
			return &f.rejections[i]
		}
	}
	return nil
}

// add takes in the findings of a later batch.
func (f *findings) add(p *picker, later *findings) {
	if later.accepted > 0 {
		f.noteSecond(later.earliest)
	}
	f.accepted += later.accepted
	f.rejected += later.rejected
	f.lost += later.lost
	f.hasSuspectRun = f.hasSuspectRun || later.hasSuspectRun
	for _, r := range later.rejections {
		f.addRejection(r)
	}
	if f.seenNames == nil {
		f.seenNames = map[string]bool{}
		f.noticedBy = map[*picker]logformat.Findings{}
	}
	f.noticedBy[p] |= later.noticed
	f.noticed |= later.noticed
	for i, seen := range later.seen {
		if seen {
			f.seenNames[p.watched[i].Name.Name] = true
		}
	}
}

func (f *findings) addRejection(later rejection) {
	known := f.rejection(later.cause)
	switch {
	case known == nil:
		f.rejections = append(f.rejections, later)
	case later.fileNumber < known.fileNumber:
		later.Lines += known.Lines
		*known = later
	default:
		known.Lines += later.Lines
	}
}

// commonestFirst returns the rejections.
func (f *findings) commonestFirst() []Rejection {
	var all []Rejection
	for _, r := range f.rejections {
		all = append(all, r.Rejection)
	}
	slices.SortFunc(all, func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(b.Lines, a.Lines), cmp.Compare(a.Reason, b.Reason))
	})
	return all
}

// unseen returns the names in the question that no line has had.
func (f *findings) unseen(p *plan) []watchedName {
	names := slices.Clone(p.firstPicker().watched)
	return slices.DeleteFunc(names, func(n watchedName) bool { return f.seenNames[n.Name.Name] })
}

// check returns an error if no line could be read, or if the question has a name that means nothing.
func (f *findings) check(p *plan) error {
	if err := logfile.Unread(f.accepted, f.rejected, f.noticed); err != nil {
		if f.rejected > 0 {
			return fmt.Errorf("%w %s", err, f.commonestFirst()[0])
		}
		return err
	}
	for _, name := range f.unseen(p) {
		if name.IsBareField {
			return question.Errorf("%s: %.80q is not one of %s, nor a field that any line has",
				name.flag, name.Name.Name, question.List(logcount.BuiltInNames(), "or"))
		}
	}
	return nil
}

// warnings say what was rejected, and which conditions had nothing to go by.
func (f *findings) warnings(p *plan) []string {
	var warnings []string
	for _, name := range p.Unread {
		warnings = append(warnings, "There is no file to read for "+name+", so none of its requests count.")
	}
	for _, r := range f.commonestFirst() {
		warnings = append(warnings, r.String())
	}
	if f.lost > 0 {
		warnings = append(warnings, "The totals may lack "+plural(f.lost, "request")+" that could not be read.")
	}
	for _, name := range f.unseen(p) {
		warnings = append(warnings,
			fmt.Sprintf("No line has a value for %s, so --where cannot tell the requests apart by it.", name.Name.Name))
	}
	return warnings
}

// advice says what is doubtful in the logs' formats. The top client is "" if clients are not ranked.
func (f *findings) advice(topClient string) []string {
	var advice []string
	for picker, noticed := range f.noticedBy {
		format := picker.kind.Format
		advice = append(advice, format.Advice(noticed)...)
		advice = append(advice, format.ProxyAdvice(noticed, topClient))
	}
	slices.Sort(advice)

	var sentences []string
	for _, text := range slices.Compact(advice) {
		if text != "" {
			sentences = append(sentences, strings.ToUpper(text[:1])+text[1:]+".")
		}
	}
	return sentences
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return screen.Count(n) + " " + noun
}
