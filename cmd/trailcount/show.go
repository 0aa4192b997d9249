package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/trailcount/trailcount/internal/output/show"
)

const showUsage = `Usage: trailcount show [flags]

Prints the fleet's totals and its writers, straight from memcached. It takes the
agent's flags or file, and needs only the servers and the prefix:

  trailcount show --servers cache-1:11211 --prefix web --watch
`

const (
	watchInterval = 2 * time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

func runShow(args []string) error {
	o := newOptions(showUsage)
	o.addAgentFlags()
	watch := o.Bool("watch", false, "refresh every 2 s")
	asJSON := o.Bool("json", false, "print a line of JSON for each block")
	if err := o.parse(args); err != nil {
		return err
	}
	_, blocks, err := o.load()
	if err != nil {
		return err
	}
	log, viewers := newLog(), make([]*show.Viewer, len(blocks))
	for i, block := range blocks {
		if viewers[i], err = show.NewViewer(block, log); err != nil {
			return err
		}
		defer viewers[i].Close()
	}
	for ; ; time.Sleep(watchInterval) {
		var page bytes.Buffer
		if *watch && !*asJSON && isTerminal(os.Stdout) {
			page.WriteString(clearScreen)
		}
		lookErr := look(viewers, &page, *asJSON)
		if _, err := page.WriteTo(os.Stdout); err != nil || !*watch {
			return errors.Join(err, lookErr)
		}
		if lookErr != nil {
			say("W!", lookErr.Error())
		}
	}
}

func look(viewers []*show.Viewer, page *bytes.Buffer, asJSON bool) (failures error) {
	for _, viewer := range viewers {
		fleet, err := viewer.Look(context.Background(), time.Now())
		switch {
		case err != nil:
		case asJSON:
			err = json.NewEncoder(page).Encode(fleet)
		default:
			err = fleet.Print(page)
			page.WriteString("\n")
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
