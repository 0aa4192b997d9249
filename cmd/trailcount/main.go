// Command trailcount is the Telegraf input as a program for inputs.execd, with
// subcommands for people.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/trailcount/trailcount/internal/output/execd"
	"github.com/trailcount/trailcount/internal/process/version"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

const usage = `trailcount gives Telegraf a fleet's exact totals over the last minute and hour.

Usage:
  trailcount [flags]                count, as Telegraf's inputs.execd
  trailcount show [flags]           print the fleet, from any machine
  trailcount check [flags]          test the configuration, and say what to fix
  trailcount report [flags] FILE…   sum up old logs on one screen, or by day for a bill
  trailcount replay [flags] FILE…   print the points that old logs would have given
  trailcount retire [flags] HOST…   say that a host is gone, and not missing
  trailcount sample-config          print a configuration file with every option

In telegraf.conf, on every host:
  [[inputs.execd]]
    command = ["trailcount", "--servers", "cache-1:11211", "--prefix", "web", "--log", "/var/log/nginx/access.log"]
    signal = "STDIN"
`

func main() {
	err := run(os.Args[1:])
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		say("E!", err.Error())
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return runAgent(args)
	}
	switch args[0] {
	case "show":
		return runShow(args[1:])
	case "check":
		return runCheck(args[1:])
	case "report":
		return runReport(args[1:])
	case "replay":
		return runReplay(args[1:])
	case "retire":
		return runRetire(args[1:])
	case "sample-config":
		_, err := fmt.Print(trailcount.New().SampleConfig())
		return err
	case "help":
		return run(append(args[1:min(2, len(args))], "--help"))
	case "version":
		return runAgent([]string{"--version"})
	}
	return fmt.Errorf("%q is not show, check, report, replay, retire or sample-config: see trailcount --help", args[0])
}

// say writes a line in the form from which Telegraf takes its level.
func say(level, message string) { fmt.Fprintln(os.Stderr, level, warn.Printable(message)) }

func newLog() *warn.Log { return warn.New(func(message string) { say("W!", message) }) }

func runAgent(args []string) error {
	signals := execd.CatchSignals() // first, since Telegraf may send one at once
	o := newOptions(usage)
	o.addAgentFlags()
	poll := o.Duration("poll-interval", 10*time.Second, "gather every `DURATION` until Telegraf first asks on stdin; 0 for never")
	o.DurationVar(poll, "poll_interval", *poll, "")
	showVersion := o.Bool("version", false, "print the version")
	if err := o.parse(args); err != nil {
		return err
	}
	if *showVersion {
		_, err := fmt.Println("trailcount", version.Number)
		return err
	}
	inputs, blocks, err := o.load()
	if err != nil {
		return err
	}
	for _, b := range blocks {
		if len(b.Memcached.Servers)+len(b.Logs) == 0 {
			say("W!", "there is nothing to count: give --log, --servers or --config (see trailcount --help)")
		}
	}

	paceCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // if Telegraf dies, the last counts are still saved
	err = execd.Run(ctx, inputs, execd.Prompts{Lines: os.Stdin, Signals: signals, PollInterval: *poll}, os.Stdout)
	// Telegraf drops the lines that it has not read when the process ends.
	_ = os.Stdout.Close()
	time.Sleep(200 * time.Millisecond)
	return err
}
