// Package seeds chooses the seeds of a simulation. Some are always the same, and as many more
// follow from the commit, so that each commit tries new faults and any run can be repeated.
//
// It gives a test binary two flags: -seeds N runs the seeds below N, and -seed S runs that one alone.
package seeds

import (
	"flag"
	"fmt"
	"hash/fnv"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var (
	count = flag.Uint64("seeds", 0, "run a simulation with each seed below `N`")
	only  = flag.Int64("seed", -1, "run a simulation with one `seed`")
)

// Run runs a simulation in parallel subtests: with the seeds below usual, and with as many that
// follow from the commit, unless a flag says otherwise. A subtest that fails says how to repeat it.
func Run(t *testing.T, usual uint64, simulate func(t *testing.T, seed uint64)) {
	t.Helper()
	for _, seed := range choose(t, usual) {
		t.Run(fmt.Sprint(seed), func(sub *testing.T) {
			sub.Parallel()
			sub.Cleanup(func() {
				if sub.Failed() {
					sub.Logf("to repeat it: go test %s -run '^%s$' -seed %d", packagePath(), t.Name(), seed)
				}
			})
			simulate(sub, seed)
		})
	}
}

// Few reports whether a single seed was asked for, which is too few to judge a simulation's statistics by.
func Few() bool { return *only >= 0 }

func choose(t *testing.T, usual uint64) []uint64 {
	switch {
	case *only >= 0:
		return []uint64{uint64(*only)}
	case *count > 0:
		return from(0, *count)
	}
	commit, err := git("rev-parse", "HEAD")
	if err != nil {
		t.Logf("no seeds follow from the commit, since this is no git checkout: %v", err)
		return from(0, usual)
	}
	return append(from(0, usual), from(firstOf(commit), usual)...)
}

// firstOf returns the first seed of a commit, which is above any that -seeds runs in practice.
func firstOf(commit string) uint64 {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(commit)) // a hash takes any write
	return 1_000_000 + uint64(hash.Sum32())
}

func from(first, n uint64) []uint64 {
	var seeds []uint64
	for i := range n {
		seeds = append(seeds, first+i)
	}
	return seeds
}

// packagePath returns the folder of the package under test, as go test takes it from the top of the checkout.
func packagePath() string {
	if below, err := git("rev-parse", "--show-prefix"); err == nil {
		return "./" + filepath.Clean(below)
	}
	folder, _ := os.Getwd() // it is only advice
	return folder
}

func git(args ...string) (string, error) {
	out, err := exec.Command("git", args...).Output()
	return strings.TrimSpace(string(out)), err
}
