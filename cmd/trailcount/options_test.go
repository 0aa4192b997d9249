package main

import (
	"flag"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

// loadAgent returns the block that an agent's command line describes.
func loadAgent(args ...string) (*trailcount.Trailcount, error) {
	o := newOptions(usage)
	o.addAgentFlags()
	if err := o.parse(args); err != nil {
		return nil, err
	}
	inputs, _, err := o.load()
	if err != nil {
		return nil, err
	}
	return inputs[0].Input.(*trailcount.Trailcount), nil
}

func TestFlagsAndAFileDescribeTheSameBlock(t *testing.T) {
	fromFlags, err := loadAgent(strings.Fields(`--servers 127.0.0.1:1,127.0.0.1:2 --prefix web --windows 10s,5m --delay 3s
		--label zone=b --log /logs/{a,b}.log --log udp://127.0.0.1:3 --tags route,code --route /a/{id} --route /b
		--top client --statsd udp://127.0.0.1:4 --statsd-tags endpoint --key orders`)...)
	require.NoError(t, err)
	fromFile, err := loadAgent("--config", testbed.WriteFile(t, t.TempDir(), "trailcount.conf", `
		[[inputs.trailcount]]
		  servers = ["127.0.0.1:1", "127.0.0.1:2"]
		  prefix = "web"
		  windows = ["10s", "5m"]
		  delay = "3s"
		  labels = { zone = "b" }
		  [[inputs.trailcount.access_log]]
		    files = ["/logs/{a,b}.log", "udp://127.0.0.1:3"]
		    tags = ["route", "code"]
		    routes = ["/a/{id}", "/b"]
		    top = ["client"]
		  [[inputs.trailcount.statsd]]
		    listen = "udp://127.0.0.1:4"
		    tags = ["endpoint"]
		  [[inputs.trailcount.bucket]]
		    keys = ["orders"]`))
	require.NoError(t, err)

	assert.Equal(t, fromFile.AccessLogs, fromFlags.AccessLogs)
	assert.Equal(t, fromFile.StatsD, fromFlags.StatsD)
	assert.Equal(t, fromFile.Buckets, fromFlags.Buckets)
	assert.Equal(t, fromFile.Settings().Memcached, fromFlags.Settings().Memcached)
	assert.Equal(t, fromFile.Settings().Host(nil), fromFlags.Settings().Host(nil))
}

func TestMistakesOnTheCommandLineAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		"not defined: --serverz":                 {"--serverz", "a"},
		`"access.log" is not a flag`:             {"--log", "a.log", "access.log"},
		"for --windows":                          {"--windows", "soon"},
		"--top needs --log":                      {"--top", "client"},
		"--prefix cannot be combined with --con": {"--config", "a.conf", "--prefix", "web"},
		"names no server":                        {"--servers", ""},
	} {
		_, err := loadAgent(args...)
		assert.ErrorContains(t, err, want)
	}
	_, err := loadAgent("--tags", "")
	assert.NoError(t, err, "an empty list, as from a variable that is not set, asks for nothing")
}

func TestEveryOptionOfALogNeedsALog(t *testing.T) {
	o := newOptions(usage)
	for _, name := range o.logFlags {
		o := newOptions(usage)
		require.NoError(t, o.Set(name, "true"), name)
		assert.True(t, describesLog(o.log), name)
	}
	assert.Greater(t, len(o.logFlags), 5)
}

func TestEveryOptionIsInTheSampleAndEveryFlagInTheHelp(t *testing.T) {
	sample := trailcount.New().SampleConfig()
	for _, table := range []reflect.Type{
		reflect.TypeFor[trailcount.Trailcount](), reflect.TypeFor[trailcount.AccessLog](),
		reflect.TypeFor[trailcount.Bucket](), reflect.TypeFor[trailcount.StatsD](),
	} {
		for field := range table.Fields() {
			if name := field.Tag.Get("toml"); name != "" && name != "-" {
				assert.Regexp(t, regexp.MustCompile(`\b`+name+` = |\.`+name+`\]\]`), sample)
			}
		}
	}
	o := newOptions(usage)
	o.addAgentFlags()
	o.VisitAll(func(f *flag.Flag) { assert.NotEmpty(t, f.Usage, f.Name) })
}

func TestFeedTakesItsFleetFromAnAgentsFile(t *testing.T) {
	conf := testbed.WriteFile(t, t.TempDir(), "trailcount.conf", `
		[[inputs.trailcount]]
		  servers = ["127.0.0.1:1"]
		  prefix = "web"
		[[inputs.trailcount]]
		  servers = ["127.0.0.1:2"]
		  prefix = "shop"`)
	args := []string{"--config", conf, "--sum", "m.v", "--tags", "zone"}
	_, _, err := parseFeed(args)
	require.ErrorContains(t, err, "choose one with --prefix")
	_, _, err = parseFeed(append(args, "--prefix", "other"))
	require.ErrorContains(t, err, `no block with the prefix "other"`)

	flags, block, err := parseFeed(append(args, "--prefix", "shop"))
	require.NoError(t, err)
	assert.Equal(t, []string{"127.0.0.1:2"}, block.Servers)
	assert.Equal(t, []string{"zone"}, flags.Tags)
}
