package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Release is an earlier release, whose files, records and API must keep working.
type Release struct {
	Version string
	commit  string
	// build returns the folder that has the release's source and its command.
	build func() (string, error)
}

// The releases, each built from git when it is first needed.
var (
	Release010 = newRelease("0.1.0", "f640f7c")
	Release020 = newRelease("0.2.0", "988047c")

	Releases = []*Release{Release010, Release020}
)

func newRelease(version, commit string) *Release {
	r := &Release{Version: version, commit: commit}
	r.build = sync.OnceValues(r.unpackAndBuild)
	return r
}

// Source returns the top of the release's source tree.
func (r *Release) Source(t testing.TB) string {
	dir, err := r.build()
	require.NoError(t, err)
	return dir
}

// Command returns the path of the release's command.
func (r *Release) Command(t testing.TB) string {
	return filepath.Join(r.Source(t), "trailcount")
}

const buildScript = `mkdir -p "$1"
git archive -o "$1/source.tar" "$2"
cd "$1"
tar xf source.tar
go build -buildvcs=false -o trailcount ./cmd/trailcount`

// unpackAndBuild puts the release in .tools, unless it is there. The folder gets
// its name last, so nobody finds half of one.
func (r *Release) unpackAndBuild() (string, error) {
	dir := filepath.Join(Root(), ".tools", "release-"+r.commit)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	work := fmt.Sprint(dir, ".", os.Getpid())
	defer os.RemoveAll(work) //nolint:errcheck // it is only litter

	build := exec.Command("sh", "-ec", buildScript, "sh", work, r.commit)
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s (a shallow clone needs `git fetch --unshallow`): %w: %s", r.commit, err, out)
	}
	err := os.Rename(work, dir)
	if err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return dir, nil
}
