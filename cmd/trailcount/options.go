package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

// twoDashes spells the flags in the errors of package flag as the help does.
var twoDashes = strings.NewReplacer(
	" for flag -", " for --",
	" for -", " for --",
	"defined: -", "defined: --",
	"argument: -", "argument: --",
)

// options is a command line, which describes one block or names a file of them.
type options struct {
	*flag.FlagSet
	usage string
	// takesFiles allows arguments, which parse collects in files.
	takesFiles bool
	files      []string

	configFile string
	block      *trailcount.Trailcount
	// These become tables of the block.
	statsd, statsdTags []string
	keys               []string
	log                trailcount.AccessLog

	// blockFlags name the flags that a configuration file replaces, and logFlags those of its access_log tables.
	blockFlags, logFlags []string
}

// newOptions has the flags that say what is counted, which every command takes.
func newOptions(usage string) *options {
	o := &options{FlagSet: flag.NewFlagSet("trailcount", flag.ContinueOnError), usage: usage, block: trailcount.New()}
	o.SetOutput(io.Discard)
	o.addLogFlags()
	o.logFlags = o.flagNames()
	o.addCountingFlags()
	return o
}

// flagNames returns the names of the flags that have been added so far.
func (o *options) flagNames() []string {
	var names []string
	o.VisitAll(func(f *flag.Flag) { names = append(names, f.Name) })
	return names
}

// listOnly leaves the other flags out of the help. They still work, so that an
// agent's command line can be pasted.
func (o *options) listOnly(names ...string) {
	o.VisitAll(func(f *flag.Flag) {
		if !slices.Contains(names, f.Name) {
			f.Usage = ""
		}
	})
}

// given returns one of some flags that is on the command line, or "".
func (o *options) given(names ...string) (name string) {
	o.Visit(func(f *flag.Flag) {
		if slices.Contains(names, f.Name) {
			name = f.Name
		}
	})
	return name
}

// parse allows flags after files too.
func (o *options) parse(args []string) error {
	for {
		err := o.Parse(args)
		switch {
		case errors.Is(err, flag.ErrHelp):
			return cmp.Or(o.help(), err)
		case err != nil:
			return fmt.Errorf("%s (see --help)", twoDashes.Replace(err.Error()))
		case o.NArg() == 0:
			return nil
		case !o.takesFiles:
			return fmt.Errorf("%q is not a flag: a subcommand comes first, and a pattern needs quotes", o.Arg(0))
		}
		o.files = append(o.files, o.Arg(0))
		args = o.Args()[1:]
	}
}

func (o *options) help() error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, o.usage, "\nFlags:\n")
	o.VisitAll(func(f *flag.Flag) {
		value, text := flag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "0", "false"}, f.DefValue) {
			text += " (default " + f.DefValue + ")"
		}
		if f.Usage != "" {
			fmt.Fprintf(w, "  --%s %s\t%s\n", f.Name, value, text)
		}
	})
	return w.Flush()
}
