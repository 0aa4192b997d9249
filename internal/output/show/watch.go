package show

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/output/screen"
)

const (
	// The terminal's second screen has no scrollback to fill, and leaving it brings the first back.
	enterScreen = "\x1b[?1049h"
	leaveScreen = "\x1b[?1049l"
	home        = "\x1b[H"
	clearLine   = "\x1b[2K"
	// Not every system has a signal for a change of size.
	resizePoll = 200 * time.Millisecond
)

// Watch draws each page in place of the last until ctx ends, and then leaves the terminal as it was.
// Until the first whole page, it adds a line of progress.
func Watch(ctx context.Context, terminal *os.File, pages <-chan Page, progress func() string) error {
	if _, err := io.WriteString(terminal, enterScreen); err != nil {
		return err
	}
	defer fmt.Fprint(terminal, leaveScreen)
	poll := time.NewTicker(resizePoll)
	defer poll.Stop()

	page := Page{IsPartial: true}
	for {
		s := screen.Of(terminal)
		if _, err := io.WriteString(terminal, frame(page.fitWith(s, progress), s.Height)); err != nil {
			return err
		}
		for isCurrent := true; isCurrent; {
			select {
			case <-ctx.Done():
				return nil
			case page = <-pages:
				isCurrent = false
			case <-poll.C:
				isCurrent = screen.Of(terminal) == s && !page.IsPartial
			}
		}
	}
}

// fitWith is [Page.Fit], and ends a partial page with a line of progress.
func (p *Page) fitWith(s screen.Screen, progress func() string) []string {
	if !p.IsPartial || s.Height == 1 {
		return p.Fit(s)
	}
	last := s.Line(screen.Dim, progress())
	s.Height = max(s.Height-1, 0)
	return append(p.Fit(s), last)
}

// frame overwrites every line of the screen. It has no last newline, which would scroll.
func frame(lines []string, height int) string {
	lines = append(lines, make([]string, max(0, height-len(lines)))...)
	return home + clearLine + strings.Join(lines, "\r\n"+clearLine)
}
