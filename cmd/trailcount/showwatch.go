package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/process/warn"
)

// warningLife is how long a warning stays on a watched screen. One that still holds is repeated by then.
const warningLife = time.Minute

// redraw looks in a goroutine of its own, so that Ctrl-C need not wait for a slow server.
func (v *viewing) redraw(blocks []*agent.Config) error {
	var last lastWarning
	var progress readingProgress
	if err := v.connect(blocks, warn.New(last.set), progress.set); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	pages := make(chan show.Page)
	go v.sendPages(ctx, pages, &last)
	return show.Watch(ctx, os.Stdout, pages, progress.String)
}

func (v *viewing) sendPages(ctx context.Context, pages chan<- show.Page, last *lastWarning) {
	send := func(page show.Page) {
		select {
		case pages <- page:
		case <-ctx.Done():
		}
	}
	// Only the first look is slow enough to be worth drawing in two parts.
	early := func(fleet show.Fleet) { send(show.Page{Fleets: []show.Fleet{fleet}, IsPartial: true}) }
	for ctx.Err() == nil {
		fleets, err := v.look(ctx, early, func(show.Fleet) {})
		page := show.Page{Fleets: fleets, Problems: last.recent()}
		if err != nil {
			page.Problems = append(page.Problems, err.Error())
		}
		send(page)
		early = nil
		time.Sleep(watchInterval)
	}
}

// lastWarning stands in for stderr, which would write over a watched screen.
type lastWarning struct {
	mu      sync.Mutex
	message string
	at      time.Time
}

func (w *lastWarning) set(message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.message = message
	w.at = time.Now()
}

func (w *lastWarning) recent() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.at) > warningLife {
		return nil
	}
	return []string{"At " + w.at.Format(time.TimeOnly) + ": " + w.message}
}
