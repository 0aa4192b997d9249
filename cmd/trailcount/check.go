package main

import (
	"context"
	"fmt"
	"os"

	"github.com/trailcount/trailcount/internal/output/check"
)

const checkUsage = `Usage: trailcount check [flags]

Tests the servers, keys, logs and state file, and says what to fix. It exits with
1 if anything fails. Run it as the user that Telegraf runs as:

  sudo -u telegraf trailcount check --config /etc/trailcount/trailcount.conf
`

func runCheck(args []string) error {
	o := newOptions(checkUsage)
	o.addAgentFlags()
	if err := o.parse(args); err != nil {
		return err
	}
	_, blocks, err := o.load()
	if err != nil {
		return err
	}
	report := check.Report{Out: os.Stdout}
	for _, block := range blocks {
		report.Block(context.Background(), block)
		fmt.Println()
	}
	if report.Failures > 0 {
		return fmt.Errorf("failures: %d, warnings: %d", report.Failures, report.Warnings)
	}
	_, err = fmt.Printf("failures: 0, warnings: %d\n", report.Warnings)
	return err
}
