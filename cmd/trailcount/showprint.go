package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
)

const (
	// terminalRows limits each table on a terminal, so that the worst rows do not scroll away.
	terminalRows = 20
	// quickAnswer is how long a person waits for a whole answer, before its early part is
	// printed and the progress is shown.
	quickAnswer = time.Second
	// progressInterval is how often the progress is drawn.
	progressInterval = 250 * time.Millisecond
)

// showPrinter prints answers one below the other. While one is slow to come, it prints its
// early part and, on a terminal, how far the reading has come.
type showPrinter struct {
	asJSON   bool
	progress readingProgress
	stop     chan struct{}
	waiting  sync.WaitGroup

	mu sync.Mutex
	// pending is an early answer that has not been printed, and printed one that has.
	pending, printed *show.Fleet
	hasPrinted       bool
	showsProgress    bool
	// err is that of writing. It may be read while no look is going on.
	err error
}

func newShowPrinter(asJSON bool) *showPrinter { return &showPrinter{asJSON: asJSON} }

// begin starts a look, which end finishes.
func (p *showPrinter) begin() {
	p.stop = make(chan struct{})
	p.waiting.Go(func() {
		next := time.NewTimer(quickAnswer)
		for {
			select {
			case <-p.stop:
				return
			case <-next.C:
				p.whileWaiting()
				next.Reset(progressInterval)
			}
		}
	})
}

func (p *showPrinter) end() {
	close(p.stop)
	p.waiting.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseProgress()
	p.pending = nil
	p.printed = nil
}

func (p *showPrinter) whileWaiting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending != nil {
		p.printPage(*p.pending)
		p.printed = p.pending
		p.pending = nil
	}
	if screen.IsTerminal(os.Stderr) {
		fmt.Fprint(os.Stderr, eraseLine, screen.Of(os.Stderr).Line(screen.Dim, p.progress.String()))
		p.showsProgress = true
	}
}

const eraseLine = "\r\x1b[2K"

func (p *showPrinter) eraseProgress() {
	if p.showsProgress {
		fmt.Fprint(os.Stderr, eraseLine)
		p.showsProgress = false
	}
}

// warn says something on a line of its own, and not after the progress.
func (p *showPrinter) warn(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseProgress()
	say("W!", message)
}

func (p *showPrinter) early(fleet show.Fleet) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending = &fleet
}

func (p *showPrinter) whole(fleet show.Fleet) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.asJSON:
		p.eraseProgress()
		p.err = errors.Join(p.err, json.NewEncoder(os.Stdout).Encode(fleet))
	case p.printed != nil && p.printed.Prefix == fleet.Prefix:
		p.printLines(fleet.LinesAfter(p.printed, screen.Of(os.Stdout), rowLimit()))
	default:
		p.printPage(fleet)
	}
	p.pending = nil
	p.printed = nil
}

func (p *showPrinter) printPage(fleet show.Fleet) {
	page := show.Page{Fleets: []show.Fleet{fleet}}
	p.printLines(page.Lines(screen.Of(os.Stdout), rowLimit()))
}

// printLines leaves an empty line between these and any earlier ones.
func (p *showPrinter) printLines(lines []string) {
	if len(lines) == 0 {
		return
	}
	p.eraseProgress()
	text := strings.Join(lines, "\n")
	if p.hasPrinted {
		text = "\n" + text
	}
	_, err := fmt.Println(text)
	p.err = errors.Join(p.err, err)
	p.hasPrinted = true
}

func rowLimit() int {
	if screen.IsTerminal(os.Stdout) {
		return terminalRows
	}
	return 0
}

// readingProgress is how far a viewer has come. It is safe for concurrent use.
type readingProgress struct {
	mu          sync.Mutex
	done, total int
}

func (r *readingProgress) set(done, total int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done = done
	r.total = total
}

func (r *readingProgress) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.total == 0 {
		return "Reading the fleet…"
	}
	return fmt.Sprintf("Reading the fleet… %d%%", 100*r.done/r.total)
}
