// Package check tests a block of options against the world, and says what to
// mend. It publishes nothing and changes no file. Only on a server that does not
// tell its settings does it write some trial keys, which it deletes.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/mempool"
)

// Report prints findings, and counts the bad ones.
type Report struct {
	Out                io.Writer
	Failures, Warnings int
}

func (r *Report) ok(text string) { fmt.Fprintln(r.Out, "ok   ", warn.Printable(text)) }

// note is for what is worth knowing, and may well be as it should.
func (r *Report) note(text string) { fmt.Fprintln(r.Out, "note ", warn.Printable(text)) }

func (r *Report) warn(text string) {
	r.Warnings++
	fmt.Fprintln(r.Out, "warn ", warn.Printable(text))
}

func (r *Report) fail(text string) {
	r.Failures++
	fmt.Fprintln(r.Out, "FAIL ", warn.Printable(text))
}

// findings is a report as [source.Findings].
type findings struct{ report *Report }

func (f findings) OK(text string)   { f.report.ok(text) }
func (f findings) Note(text string) { f.report.note(text) }
func (f findings) Warn(text string) { f.report.warn(text) }
func (f findings) Fail(text string) { f.report.fail(text) }

// Block checks one block.
func (r *Report) Block(ctx context.Context, cfg *agent.Config) {
	if cfg.Prefix == mempool.DefaultPrefix {
		r.warn("prefix is DEFAULT: set one, or every fleet on these servers that has none is added to yours")
	} else {
		r.ok(fmt.Sprintf("prefix %s, windows %v", cfg.Prefix, cfg.Windows.Lengths))
	}
	r.memcached(ctx, cfg)
	for _, log := range accesslog.Of(cfg.Sources).Logs {
		r.log(log, cfg.Windows)
	}
	for _, options := range cfg.Sources {
		if checker, ok := options.(source.Checker); ok {
			checker.Check(ctx, findings{r})
		}
	}
	if cfg.CountsAnything() {
		r.stateFile(cfg)
	}
}

func (r *Report) stateFile(cfg *agent.Config) {
	lead := "state file " + cfg.StateFile + ": "
	if err := statefile.Writable(cfg.StateFile); err != nil {
		r.fail(lead + err.Error() + ": set state_file to a place that this user can write to")
		return
	}
	contents, err := statefile.Read(cfg.StateFile)
	ours := statefile.Owner{Host: cfg.Hostname, Prefix: string(cfg.Prefix)}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.ok(lead + "can be created")
	case errors.Is(err, statefile.ErrInUse):
		r.ok(lead + "in use by a running agent")
	case errors.Is(err, statefile.ErrDamaged):
		r.fail(lead + err.Error() + ": the agent will set it aside and start afresh")
	case err != nil:
		r.fail(lead + err.Error())
	case contents.Owner != statefile.Owner{} && contents.Owner != ours:
		r.warn(fmt.Sprintf("%sit is that of host %q and prefix %q, so the agent will start afresh",
			lead, contents.Owner.Host, contents.Owner.Prefix))
	default:
		r.ok(lead + "sound")
	}
}
