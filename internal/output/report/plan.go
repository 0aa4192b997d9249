package report

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

const (
	client = "client"
	// maxRankings limits the things that are ranked.
	maxRankings = 8
)

// defaultTops are tried in turn, since a pasted format may have no path.
var defaultTops = [][]string{{client, question.Path, question.Route}, {client}}

// plan is a checked [Config]. Its question has each name as the report spells it. It does not change once it is made.
type plan struct {
	Config
	// spans has the one that was asked for, and then the one that it is compared with.
	spans []Span
	// top has the names of the rankings, in order.
	top []string
	// thresholds are those of any of the logs.
	thresholds []time.Duration
	// pickers has one for each kind of log. They all have the same names, in the same order.
	pickers map[*logcount.Kind]*picker
}

// picker says what is taken from the lines of one kind.
type picker struct {
	kind    *logcount.Kind
	by, top []logcount.Name
	client  logcount.Name
	tests   []test
	// watched are the names of which it matters whether any line has them.
	watched []watchedName
}

// watchedName is a name, and the flag that it was given to.
type watchedName struct {
	logcount.Name
	flag string
}

func newPlan(cfg Config) (*plan, error) {
	p := &plan{Config: cfg, spans: []Span{cfg.Span}}
	p.Logs = largestFirst(cfg.Logs)
	if cfg.Question.Compare != 0 {
		earlier, err := cfg.Span.earlier(cfg.Question.Compare, cfg.Now)
		if err != nil {
			return nil, err
		}
		p.spans = append(p.spans, earlier)
	}

	tops := [][]string{cfg.Top}
	if cfg.Top == nil {
		tops = defaultTops
	}
	var err error
	for _, top := range tops {
		err = p.makePickers(top)
		if err == nil {
			p.takeNames()
			return p, nil
		}
	}
	return nil, err
}

// largestFirst returns each file once, in an order that does not depend on the one that was given.
func largestFirst(logs []Log) []Log {
	sorted := slices.SortedStableFunc(slices.Values(logs), func(a, b Log) int {
		return cmp.Or(cmp.Compare(b.File.Info.Size(), a.File.Info.Size()), cmp.Compare(a.File.Name, b.File.Name))
	})
	var distinct []Log
	for _, log := range sorted {
		isSame := func(o Log) bool { return os.SameFile(o.File.Info, log.File.Info) }
		if !slices.ContainsFunc(distinct, isSame) {
			distinct = append(distinct, log)
		}
	}
	return distinct
}

func (p *plan) makePickers(top []string) error {
	p.pickers = map[*logcount.Kind]*picker{}
	for _, log := range p.Logs {
		if p.pickers[log.Kind] != nil {
			continue
		}
		if err := log.Kind.Format.TimeError(); err != nil {
			return err
		}
		picker, err := newPicker(log.Kind, p.Question, top)
		if err != nil {
			return err
		}
		p.pickers[log.Kind] = picker
		if log.Kind.Latency {
			p.thresholds = append(p.thresholds, log.Kind.Thresholds...)
		}
	}
	slices.Sort(p.thresholds)
	p.thresholds = slices.Compact(p.thresholds)
	return nil
}

// firstPicker stands for all, where only names matter.
func (p *plan) firstPicker() *picker { return p.pickers[p.Logs[0].Kind] }

// takeNames spells the question and the rankings as the pickers do.
func (p *plan) takeNames() {
	picker := p.firstPicker()
	p.top = spellings(picker.top)
	p.Question.By = spellings(picker.by)
	p.Question.Where = nil
	for _, test := range picker.tests {
		p.Question.Where = append(p.Question.Where, test.asked...)
	}
}

func spellings(names []logcount.Name) []string {
	var spelled []string
	for _, name := range names {
		spelled = append(spelled, name.Name)
	}
	return spelled
}

// hasTable reports whether the question splits the requests at all.
func (p *plan) hasTable() bool { return p.Per != "" || len(p.Question.By) > 0 }

func newPicker(kind *logcount.Kind, q question.Question, top []string) (*picker, error) {
	// One flag at a time, so that an error names its flag. A later one may use an earlier one's NAME=FIELD.
	p := &picker{}
	var texts []string
	resolve := func(flag string, more []string) ([]logcount.Name, error) {
		texts = append(texts, more...)
		wider, all, err := kind.Naming(texts)
		if err != nil {
			return nil, question.Errorf("%s: %v (the built-in names are %s)", flag, err, builtInNames())
		}
		p.kind = wider
		names := all[len(all)-len(more):]
		for _, name := range names {
			if name.IsBareField || flag == "where" {
				p.watched = append(p.watched, watchedName{Name: name, flag: flag})
			}
		}
		return names, nil
	}

	by, err := resolve("by", q.By)
	if err != nil {
		return nil, err
	}
	ranked, err := resolve("top", top)
	if err != nil {
		return nil, err
	}
	filtered, err := resolve("where", q.Where.Names())
	if err != nil {
		return nil, err
	}
	clients, err := resolve("distinct", []string{client})
	if err != nil {
		return nil, err
	}
	p.client = clients[0]

	p.by, err = inOrder("by", by, series.MaxTags)
	if err != nil {
		return nil, err
	}
	p.top, err = inOrder("top", ranked, maxRankings)
	if err != nil {
		return nil, err
	}
	p.tests, err = newTests(q, filtered, kind.Routes.Listed())
	return p, err
}

func builtInNames() string { return question.List(logcount.BuiltInNames(), "and") }

// inOrder returns each of a flag's names once, in order of name.
func inOrder(flag string, names []logcount.Name, limit int) ([]logcount.Name, error) {
	slices.SortStableFunc(names, func(a, b logcount.Name) int { return strings.Compare(a.Name, b.Name) })
	names = slices.Compact(names)
	for i := 1; i < len(names); i++ {
		if names[i].Name == names[i-1].Name {
			return nil, fmt.Errorf("%s: %q is the name of two different things", flag, names[i].Name)
		}
	}
	if len(names) > limit {
		return nil, fmt.Errorf("%s: %d given, the limit is %d", flag, len(names), limit)
	}
	return names, nil
}
