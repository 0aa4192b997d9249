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
	// The terminal's second screen has no scrollback to spoil, and leaving it brings the first back.
	enterScreen, leaveScreen = "\x1b[?1049h", "\x1b[?1049l"
	home, clearLine          = "\x1b[H", "\x1b[2K"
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
	s := screen.Of(terminal)
	lines := []string{s.Line(screen.Dim, "Reading the fleet…")}
	for page := (Page{}); ; lines = page.Fit(s) {
		if _, err := io.WriteString(terminal, frame(lines, s.Height)); err != nil {
			return err
		}
		for changed := false; !changed; {
			select {
			case <-ctx.Done():
				return nil
			case page = <-pages:
				changed = true
			case <-poll.C:
			}
			now := screen.Of(terminal)
			s, changed = now, changed || now != s
		}
	}
}

// frame overwrites every line of the screen. It has no last newline, which would scroll.
func frame(lines []string, height int) string {
	lines = append(lines, make([]string, max(0, height-len(lines)))...)
	return home + clearLine + strings.Join(lines, "\r\n"+clearLine)
}
