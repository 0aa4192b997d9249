package trailcount

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/datagram"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// AccessLog is one access_log table.
type AccessLog struct {
	Files          []string `toml:"files"`
	Optional       bool     `toml:"optional"`
	Format         string   `toml:"format"`
	Tags           []string `toml:"tags"`
	Routes         []string `toml:"routes"`
	Exclude        []string `toml:"exclude"`
	Top            []string `toml:"top"`
	Distinct       []string `toml:"distinct"`
	LatencyTags    []string `toml:"latency_tags"`
	LatencyExclude []string `toml:"latency_exclude"`
	TrustedProxies []string `toml:"trusted_proxies"`
	// These are the block's, unless they are set.
	Latency    *bool    `toml:"latency"`
	Thresholds []string `toml:"thresholds"`
	misplaced
}

func (t *Trailcount) checkAccessLogs(c *agent.Config) error {
	period, err := window.NewPeriod(time.Duration(t.Period))
	if err != nil {
		return err
	}
	options := accesslog.Options{Period: period}
	var earlier []string
	for _, table := range t.AccessLogs {
		if err := table.vet("an access_log", t.Log); err != nil {
			return err
		}
		patterns, sockets, err := checkFiles(table.Files, earlier)
		if err != nil {
			return err
		}
		kind, err := t.kindOf(table)
		if err != nil {
			return err
		}
		options.Logs = append(options.Logs, accesslog.Log{
			Patterns: patterns,
			Optional: table.Optional,
			Sockets:  sockets,
			Kind:     kind,
		})
		earlier = append(earlier, table.Files...)
	}
	c.Sources = append(c.Sources, options)
	return nil
}

// checkFiles sorts one table's files into patterns and addresses, given those of the tables before it.
func checkFiles(files, earlier []string) (patterns []string, sockets []datagram.Address, err error) {
	if len(files) == 0 {
		return nil, nil, errors.New("files: an access_log has none")
	}
	for _, text := range files {
		if slices.Contains(earlier, text) {
			return nil, nil, fmt.Errorf("files: %q is in two access_log tables", text)
		}
		if datagram.IsAddress(text) {
			address, err := datagram.ParseAddress(text)
			if err != nil {
				return nil, nil, fmt.Errorf("files: %w", err)
			}
			sockets = append(sockets, address)
			continue
		}
		if err := follow.ValidatePattern(text); err != nil {
			return nil, nil, err
		}
		patterns = append(patterns, text)
	}
	return patterns, sockets, nil
}

// kindOf returns how a table's lines are read, and what is counted of them.
func (t *Trailcount) kindOf(table AccessLog) (*logcount.Kind, error) {
	if table.Thresholds == nil {
		table.Thresholds = t.Thresholds
	}
	within, err := summary.ParseThresholds(table.Thresholds)
	if err != nil {
		return nil, err
	}
	latency := *cmp.Or(table.Latency, t.Latency, new(true))
	return logcount.NewKind(logcount.Options{
		Format:         table.Format,
		Tags:           table.Tags,
		Routes:         table.Routes,
		Exclude:        table.Exclude,
		Top:            table.Top,
		Distinct:       table.Distinct,
		NoLatency:      !latency,
		LatencyTags:    table.LatencyTags,
		LatencyExclude: table.LatencyExclude,
		TrustedProxies: table.TrustedProxies,
		Thresholds:     within,
	})
}
