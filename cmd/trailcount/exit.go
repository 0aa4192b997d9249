package main

import (
	"errors"
	"flag"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/question"
)

// unmetError is how a command ends whose requirements do not all hold. It has printed them already.
type unmetError struct{ outcome question.Outcome }

func (e unmetError) Error() string {
	if e.outcome == question.Fails {
		return "a condition of --require does not hold"
	}
	return "it cannot be told whether the conditions of --require hold"
}

// unmet returns what a command with --require returns once it has printed its results: nil if all hold.
func unmet(results []question.Result) error {
	outcome := question.Overall(results)
	if outcome == question.Holds {
		return nil
	}
	return unmetError{outcome: outcome}
}

// exitStatus returns that of a command that ended with an error or nil. With --require, 1 means
// only that a condition does not hold, so any other error is 3, even one in reading the flags.
func exitStatus(args []string, err error) int {
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	// Not errors.As: if another error is joined to it, that one wins.
	if unmet, ok := err.(unmetError); ok { //nolint:errorlint // as above
		return unmet.outcome.ExitStatus()
	}
	if slices.ContainsFunc(args, isRequireFlag) {
		return question.CannotTell.ExitStatus()
	}
	return 1
}

func isRequireFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return name == "--require" || name == "-require"
}
