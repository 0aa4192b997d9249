package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/output/report"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// logs returns the files that a report reads, each with its format, routes and exclusions,
// and the configured logs that have none.
func (o *reportOptions) logs() (logs []report.Log, unread []string, err error) {
	// A report takes more names than an agent does, and checks them itself.
	o.log.Tags = nil
	o.log.LatencyTags = nil
	o.log.Top = nil
	block, err := o.logBlock()
	if err != nil {
		return nil, nil, err
	}
	tables := accesslog.Of(block.Sources).Logs
	if o.configFile != "" {
		tables, err = o.configuredTables()
		if err != nil {
			return nil, nil, err
		}
	}
	if len(o.files) > 0 {
		logs, err = namedLogs(o.files, tables)
		return logs, nil, err
	}

	logs, unread, err = findLogs(tables)
	if err == nil && len(logs) == 0 {
		err = fmt.Errorf("%s: there is no file to read for any access_log table", o.configFile)
	}
	return logs, unread, err
}

func logsOfKind(names []string, kind *logcount.Kind) ([]report.Log, error) {
	files, err := logfile.List(names)
	if err != nil {
		return nil, err
	}
	var logs []report.Log
	for _, file := range files {
		logs = append(logs, report.Log{File: file, Kind: kind})
	}
	return logs, nil
}

// configuredTables returns the access_log tables of the blocks that are asked about.
func (o *reportOptions) configuredTables() ([]accesslog.Log, error) {
	_, blocks, err := o.load()
	if err != nil {
		return nil, err
	}
	blocks = slices.DeleteFunc(blocks, func(b *agent.Config) bool { return accesslog.Of(b.Sources).Empty() })
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s has no [[inputs.trailcount.access_log]] table", o.configFile)
	}

	var prefixes []string
	var tables []accesslog.Log
	choosing := o.given("prefix") != ""
	for _, block := range blocks {
		prefixes = append(prefixes, string(block.Prefix))
		if !choosing || string(block.Prefix) == o.block.Prefix {
			tables = append(tables, accesslog.Of(block.Sources).Logs...)
		}
	}
	choices := strings.Join(prefixes, " or ")
	switch {
	case len(tables) == 0:
		return nil, fmt.Errorf("%s has no logs with the prefix %q: choose %s", o.configFile, o.block.Prefix, choices)
	case len(blocks) > 1 && !choosing && len(o.question.Require) > 0:
		return nil, fmt.Errorf("%s has logs of several fleets, and one that fails --require "+
			"could hide in their sum: add --prefix with %s", o.configFile, choices)
	}
	return tables, nil
}

// findLogs returns the files that some tables' patterns match, and their rotations. A file
// that two tables match comes first with the first one's kind, which is the one that counts.
func findLogs(tables []accesslog.Log) (logs []report.Log, unread []string, err error) {
	for _, table := range tables {
		for _, address := range table.Sockets { // what was sent there cannot be read again
			unread = append(unread, address.String())
		}
		for _, pattern := range table.Patterns {
			names, err := withRotations(pattern)
			if errors.Is(err, follow.ErrNoMatch) {
				if !table.Optional {
					unread = append(unread, pattern)
				}
				continue
			}
			if err != nil {
				return nil, nil, fmt.Errorf("files: %s: %w", pattern, err)
			}
			found, err := logsOfKind(names, table.Kind)
			if err != nil {
				return nil, nil, err
			}
			logs = append(logs, found...)
		}
	}
	return logs, unread, nil
}

func withRotations(pattern string) ([]string, error) {
	names, err := follow.Expand(pattern)
	if err != nil {
		return nil, err
	}
	rotations, err := follow.Rotations(names...)
	return append(names, rotations...), err
}

// namedLogs returns some files, each with the kind of the only table, or else of the table that it is in.
func namedLogs(names []string, tables []accesslog.Log) ([]report.Log, error) {
	if len(tables) == 1 {
		return logsOfKind(names, tables[0].Kind)
	}
	configured, _, err := findLogs(tables)
	if err != nil {
		return nil, err
	}
	files, err := logfile.List(names)
	if err != nil {
		return nil, err
	}
	var logs []report.Log
	for _, file := range files {
		i := slices.IndexFunc(configured, func(log report.Log) bool { return os.SameFile(log.File.Info, file.Info) })
		if i < 0 {
			return nil, fmt.Errorf("%s is in none of the access_log tables, so its format is not known: "+
				"leave out --config, and give --log-format", file.Name)
		}
		logs = append(logs, report.Log{File: file, Kind: configured[i].Kind})
	}
	return logs, nil
}
