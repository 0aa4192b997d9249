package main

import (
	"errors"
	"flag"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trailcount/trailcount/internal/buckets/question"
)

func TestWithRequireOnlyAFailedConditionExitsWith1(t *testing.T) {
	gate := []string{"show", "--bad-flag", "--require=p99<1s"}
	failed := unmet([]question.Result{{Outcome: question.Holds}, {Outcome: question.Fails}})
	broken := errors.New("no server answered")

	assert.Equal(t, 0, exitStatus(gate, unmet([]question.Result{{Outcome: question.Holds}})))
	assert.Equal(t, 0, exitStatus(gate, flag.ErrHelp))
	assert.Equal(t, 1, exitStatus(gate, failed))
	assert.Equal(t, 3, exitStatus(gate, unmet(nil)))
	assert.Equal(t, 3, exitStatus(gate, broken))
	assert.Equal(t, 3, exitStatus(gate, errors.Join(failed, broken)))
	assert.Equal(t, 1, exitStatus([]string{"show"}, broken))
}
