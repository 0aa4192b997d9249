package feed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// nameLead starts the name of every feed's writer.
const nameLead = "feed "

// Run counts the input as a writer of the host, until the input or ctx ends.
func (s *Source) Run(ctx context.Context, host *writer.Host) error {
	ended := make(chan error, 1)
	go func() { ended <- s.Read() }() // first, so that Telegraf never waits for memcached

	runner := host.NewRunner(record.App, s.writerName(ctx, host))
	runner.Source = s
	runner.History.LimitSeries()
	runner.Start()

	var readErr error
	select {
	case readErr = <-ended:
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), host.StopTimeout())
	defer cancel()
	if err := runner.Stop(stopping); err != nil {
		s.log.Warn("stop", fmt.Errorf("the last values were not published: %w", err))
	}
	return readErr
}

// writerName tells this feed from the host's others. It is that of the host's last feed
// with any of the same counters, so that a flag can be added without leaving a writer behind.
func (s *Source) writerName(ctx context.Context, host *writer.Host) string {
	ctx, cancel := context.WithTimeout(ctx, host.Timeout)
	defer cancel()
	heads, err := host.Cache.HeadsOfListeners(ctx, host.Name)
	if err != nil { // each server's failure has been reported
		s.run = laterRun // for all that we know
	}
	for _, head := range heads {
		if strings.HasPrefix(head.Source, nameLead) && slices.ContainsFunc(s.rules, isCountedBy(head)) {
			return head.Source
		}
	}
	return nameLead + s.rules[0].path
}

func isCountedBy(head *record.Head) func(*rule) bool {
	return func(r *rule) bool {
		if r.kind() == record.Latency {
			return head.Ability(record.Topic{Kind: record.Latency, Counter: string(r.counter)}) != nil
		}
		return slices.Contains(head.Counters, record.Counter{Name: string(r.counter)})
	}
}
