package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

const retireUsage = `Usage: trailcount retire [flags] HOST…

Says that a host has served nothing since it was last heard. Its counts stay in the
windows, and it is no longer missing. A host that is alive is refused, and one that
comes back is a member again:

  trailcount retire --servers cache-1:11211 --prefix web web-2
`

const retirePatience = 10 * time.Second

func runRetire(args []string) error {
	o := newOptions(retireUsage)
	o.addAgentFlags()
	o.Lookup("servers").Usage = serversUsage
	o.listOnly("servers", "prefix", "protocol", "delay", "config")
	o.takesFiles = true
	if err := o.parse(args); err != nil {
		return err
	}
	if len(o.files) == 0 {
		return errors.New("retire needs a HOST: trailcount show lists them")
	}
	_, blocks, err := o.load()
	if err != nil {
		return err
	}
	var failures error
	for _, host := range o.files {
		failures = errors.Join(failures, retire(blocks, host))
	}
	return failures
}

// retire fails if no block knows the host, or if any that does cannot retire it.
func retire(blocks []*agent.Config, host string) (failure error) {
	var unknown error
	retired := false
	for _, block := range blocks {
		done, err := retireFrom(block, host)
		switch {
		case errors.Is(err, fleetcache.ErrUnknownHost):
			unknown = err
		case err != nil:
			failure = errors.Join(failure, err)
		default:
			retired = true
			subject := host
			if len(done.Only) > 0 {
				subject = fmt.Sprintf("%s is alive, and only its %s", host, strings.Join(done.Only, " and its "))
			}
			heard := done.Heard.UTC().Format(time.RFC3339)
			fmt.Printf("%s is retired from %s, as of %s\n", subject, block.Prefix, heard)
		}
	}
	if failure == nil && !retired {
		return unknown
	}
	return failure
}

func retireFrom(block *agent.Config, host string) (fleetcache.Retirement, error) {
	pool, err := block.Connect()
	if err != nil {
		return fleetcache.Retirement{}, err
	}
	if pool == nil {
		return fleetcache.Retirement{}, errors.New("servers: none given, so there is no fleet to retire from")
	}
	defer pool.Close()
	ctx, cancel := context.WithTimeout(context.Background(), retirePatience)
	defer cancel()
	return fleetcache.NewCache(block.Prefix, pool, newLog()).Retire(ctx, host, time.Now(), block.Windows.Delay)
}
