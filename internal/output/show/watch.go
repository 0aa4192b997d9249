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
func Watch(ctx context.Context, terminal *os.File, pages <-chan Page) error {
	if _, err := io.WriteString(terminal, enterScreen); err != nil {
		return err
	}
	defer fmt.Fprint(terminal, leaveScreen)
	poll := time.NewTicker(resizePoll)
	defer poll.Stop()

	var page Page
	for {
		s := screen.Of(terminal)
		if _, err := io.WriteString(terminal, frame(page.fitOrWait(s), s.Height)); err != nil {
			return err
		}
		for unchanged := true; unchanged; {
			select {
			case <-ctx.Done():
				return nil
			case page = <-pages:
				unchanged = false
			case <-poll.C:
				unchanged = screen.Of(terminal) == s
			}
		}
	}
}

// fitOrWait is [Page.Fit], but has a line for the page that has nothing yet.
func (p *Page) fitOrWait(s screen.Screen) []string {
	if len(p.Fleets)+len(p.Problems) == 0 {
		return []string{s.Line(screen.Dim, strings.TrimSpace("Reading the fleet… "+p.Progress))}
	}
	return p.Fit(s)
}

// frame overwrites every line of the screen. It has no last newline, which would scroll.
func frame(lines []string, height int) string {
	lines = append(lines, make([]string, max(0, height-len(lines)))...)
	return home + clearLine + strings.Join(lines, "\r\n"+clearLine)
}
