package page

import (
	"context"
	"errors"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/show"
)

// ErrBusy means that too many questions are waiting for their answers.
var ErrBusy = errors.New("too many questions are being asked at once")

// keptMargin is added to the earliest time that is kept, so that a link to it still works when it is clicked.
const keptMargin = time.Minute

// OfProblem returns the page that says why a view has no answer, and what to do.
func (s *Site) OfProblem(v View, err error) *document.Document {
	d := s.frame(v)
	d.Parts = []document.Part{s.problem(v, err)}
	d.Title = d.Parts[0].Verdict + " · " + d.Title
	if question.IsBad(err) {
		d.Refresh = 0
	}
	if d.Refresh > 0 {
		d.Status = "This page tries again by itself"
	}
	return d
}

func (s *Site) problem(v View, err error) document.Part {
	part := document.Part{Tone: document.Warning, Question: err.Error()}
	var notKept *question.NotKeptError
	switch {
	case errors.As(err, &notKept):
		part.Verdict = "That time is no longer kept."
		part.Question = notKept.Error() + "."
		part.Advice = s.notKeptAdvice(v, notKept)
	case question.IsBad(err):
		part.Verdict = "That question cannot be answered."
		part.Advice = append(widerQuestions(v), document.Advice{
			Text:    "An address has the words of trailcount show, as in",
			Command: "?where=route%3D/checkout&window=5m&at=20m&compare=10m",
		})
	case errors.Is(err, show.ErrNoAnswer):
		part.Tone = document.Bad
		part.Verdict = "memcached does not answer."
		part.Advice = []document.Advice{
			{Text: "Does it run, and is --servers right? This says what to fix:", Command: s.command("check")},
			{Text: "The agents go on counting meanwhile, and write their counts again when memcached is back."},
		}
	case errors.Is(err, ErrBusy), errors.Is(err, context.DeadlineExceeded):
		part.Verdict = "The server is too busy to answer."
		part.Advice = []document.Advice{{Text: "Try again in a moment, or ask about a shorter window."}}
	default:
		part.Tone = document.Bad
		part.Verdict = "The fleet cannot be read."
		part.Advice = []document.Advice{{Text: "This says what to fix:", Command: s.command("check")}}
	}
	return part
}

func linkAdvice(text string, to View) document.Advice {
	return document.Advice{Link: document.Link{Text: text, URL: to.URL()}}
}

func (s *Site) notKeptAdvice(v View, notKept *question.NotKeptError) []document.Advice {
	var advice []document.Advice
	uncompared := v
	uncompared.Compare = 0
	if v.Compare != 0 {
		advice = append(advice, linkAdvice("Ask without the comparison", uncompared))
	}
	if shortest := s.Windows.Lengths[0]; s.windowOf(v) > shortest {
		shorter := v
		shorter.Window = shortest
		advice = append(advice, linkAdvice("Try a window of "+shortest.String()+", which goes back further", shorter))
	}
	if earliest := notKept.Earliest.Add(keptMargin); earliest.Before(notKept.Now) {
		advice = append(advice, linkAdvice("Go as far back as is kept", uncompared.at(question.Instant(earliest))))
	}
	since := notKept.Asked.Add(-durationOf(s.windowOf(v)))
	report := []string{
		"trailcount", "report", "--html",
		"--since", since.Format(time.RFC3339), "--until", notKept.Asked.Format(time.RFC3339),
	}
	return append(advice,
		linkAdvice("Back to now", uncompared.now()),
		document.Advice{
			Text:    "If the logs still have that time, this makes a page of all their requests in it:",
			Command: question.CommandLine(report) + " access.log* > report.html",
		},
	)
}

// widerQuestions returns links to the question without each of its parts.
func widerQuestions(v View) []document.Advice {
	var advice []document.Advice
	for _, link := range filterLinks(v) {
		advice = append(advice, document.Advice{Link: document.Link{Text: link.Hint, URL: link.URL}})
	}
	if !v.At.IsNow() {
		advice = append(advice, linkAdvice("Back to now", v.now()))
	}
	return append(advice, linkAdvice("Start again with the whole fleet", v.unasked()))
}

// empty is for a prefix under which nothing is counted, or a filter that nothing passes.
func (p *fleetPart) empty() document.Part {
	part := document.Part{Tone: document.Warning, Question: capitalized(p.fleet.Question), Notes: p.fleet.Notes}
	if len(p.view.Where) > 0 || !p.view.At.IsNow() {
		part.Verdict = "Nothing is counted that this question is about."
		part.Advice = widerQuestions(p.view)
		return part
	}
	part.Verdict = "No host counts under the prefix " + p.fleet.Prefix + "."
	part.Advice = []document.Advice{
		{Text: "If agents are running, start trailcount serve with the --prefix and --servers that they have."},
		{
			Text:    "If none is, have Telegraf's inputs.execd run one on each host. It appears here within seconds:",
			Command: "trailcount --servers SERVERS --prefix " + p.fleet.Prefix + " --log /var/log/nginx/access.log",
		},
		{Text: "On a host whose agent does not appear, trailcount check with the agent's flags says what to fix."},
	}
	return part
}
