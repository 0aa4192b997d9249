// Command trailcount is the Telegraf input as a program for inputs.execd, with
// subcommands for people.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

const usage = `trailcount gives Telegraf a fleet's exact totals over the last minute and hour.

Usage:
  trailcount [flags]                count, as Telegraf's inputs.execd
  trailcount show [flags]           print the fleet, from any machine
  trailcount serve [flags]          serve a page with the fleet's charts, to click down to a cause
  trailcount check [flags]          test the configuration, and say what to fix
  trailcount report [flags] FILE…   sum up old logs on one screen, or by day for a bill
  trailcount replay [flags] FILE…   print the points that old logs would have given
  trailcount feed [flags]           count Telegraf's own metrics, as its outputs.execd
  trailcount retire [flags] HOST…   say that a host is gone, and not missing
  trailcount sample-config          print a configuration file with every option

In telegraf.conf, on every host:
  [[inputs.execd]]
    command = ["trailcount", "--servers", "cache-1:11211", "--prefix", "web", "--log", "/var/log/nginx/access.log"]
    signal = "STDIN"
`

func main() {
	args := os.Args[1:]
	err := run(args)
	status := exitStatus(args, err)
	if status != 0 {
		say("E!", err.Error())
		os.Exit(status)
	}
}

func run(args []string) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return runAgent(args)
	}
	switch args[0] {
	case "show":
		return runShow(args[1:])
	case "serve":
		return runServe(args[1:])
	case "check":
		return runCheck(args[1:])
	case "report":
		return runReport(args[1:])
	case "replay":
		return runReplay(args[1:])
	case "feed":
		return runFeed(args[1:])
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
	return fmt.Errorf("%q is not show, serve, check, report, replay, feed, retire or sample-config: "+
		"see trailcount --help", args[0])
}

// say writes a line in the form from which Telegraf takes its level.
func say(level, message string) { fmt.Fprintln(os.Stderr, level, warn.Printable(message)) }

func newLog() *warn.Log { return warn.New(func(message string) { say("W!", message) }) }
