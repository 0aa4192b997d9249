package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReportSaysWhatStandsForTheTimesOfShow(t *testing.T) {
	for _, flag := range []string{"--at", "--window"} {
		assert.ErrorContains(t, runReport([]string{flag, "20m", "access.log"}), "--since and --until")
	}
}
