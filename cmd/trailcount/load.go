package main

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/config"
	"github.com/influxdata/telegraf/logger"
	"github.com/influxdata/telegraf/models"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

// load returns the blocks, checked, both as Telegraf runs them and as settings.
func (o *options) load() (inputs []*models.RunningInput, blocks []*agent.Config, err error) {
	if err := redirectTelegrafLog(); err != nil {
		return nil, nil, err
	}
	where := func(int) string { return "" }
	if o.configFile == "" {
		inputs, err = o.fromFlags()
	} else {
		inputs, err = o.fromFile()
		where = func(i int) string { return fmt.Sprintf("%s, block %d: ", o.configFile, i+1) }
	}
	if err != nil {
		return nil, nil, err
	}
	for i, input := range inputs {
		if err := input.Init(); err != nil {
			return nil, nil, fmt.Errorf("%s%w", where(i), err)
		}
		blocks = append(blocks, input.Input.(*trailcount.Trailcount).Settings())
	}
	if err := agent.Reconcile(blocks); err != nil {
		return nil, nil, fmt.Errorf("%s, %w", o.configFile, err)
	}
	return inputs, blocks, nil
}

func (o *options) fromFlags() ([]*models.RunningInput, error) {
	if len(o.keys) > 0 {
		o.block.Buckets = append(o.block.Buckets, trailcount.Bucket{Keys: o.keys})
	}
	for _, address := range o.statsd {
		o.block.StatsD = append(o.block.StatsD, trailcount.StatsD{Listen: address, Tags: o.statsdTags})
	}
	if len(o.statsd) == 0 && len(o.statsdTags) > 0 {
		return nil, errors.New("--statsd-tags needs --statsd")
	}
	if len(o.log.Files) > 0 {
		o.block.AccessLogs = []trailcount.AccessLog{o.log}
	} else if describesLog(o.log) {
		return nil, fmt.Errorf("--%s needs --log", o.given(o.logFlags...))
	}
	input := models.NewRunningInput(o.block, &models.InputConfig{Name: "trailcount"})
	return []*models.RunningInput{input}, nil
}

// describesLog reports whether any option of a table is set. An empty list, as
// from a variable that is not set, does not count.
func describesLog(table trailcount.AccessLog) bool {
	for _, option := range reflect.ValueOf(table).Fields() {
		emptyList := option.Kind() == reflect.Slice && option.Len() == 0
		if !option.IsZero() && !emptyList {
			return true
		}
	}
	return false
}

func (o *options) fromFile() (inputs []*models.RunningInput, err error) {
	if name := o.given(o.blockFlags...); name != "" {
		return nil, fmt.Errorf("--%s cannot be combined with --config: put the option in the file", name)
	}
	c := config.NewConfig()
	c.Agent.OmitHostname = true // the Telegraf that runs us adds its own
	if err := c.LoadConfig(o.configFile); err != nil {
		return nil, err
	}
	if len(c.Inputs) == 0 {
		return nil, fmt.Errorf("%s has no [[inputs.trailcount]] block: "+
			"is it commented out, or do its lines end in CR alone?", o.configFile)
	}
	return c.Inputs, nil
}

// logBlock returns the settings of a command that reads the files that it is given.
func (o *options) logBlock() (*agent.Config, error) {
	o.log.Files = []string{"-"}
	o.block.AccessLogs = []trailcount.AccessLog{o.log}
	err := o.block.Init()
	return o.block.Settings(), err
}

// redirectTelegrafLog passes on the warnings of Telegraf's packages and of the plugin.
func redirectTelegrafLog() error {
	logger.RedirectLogging(io.Discard)
	passOn := func(level telegraf.LogLevel, _ time.Time, _ string, _ map[string]any, message ...any) {
		if level <= telegraf.Warn {
			say(level.Indicator(), fmt.Sprint(message...))
		}
	}
	_, err := logger.AddCallback(passOn)
	return err
}
