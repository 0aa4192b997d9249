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

// releasedCommit is the release whose files, records and API must keep working.
const releasedCommit = "f640f7c"

// buildRelease unpacks and builds the release in .tools, unless it is there. The
// folder gets its name last, so nobody finds half of one.
var buildRelease = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(Root(), ".tools", "release-"+releasedCommit)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	work := fmt.Sprint(dir, ".", os.Getpid())
	defer os.RemoveAll(work) //nolint:errcheck // it is only litter
	build := exec.Command("sh", "-ec", `mkdir -p "$1"; git archive -o "$1/source.tar" "$2"; cd "$1"; tar xf source.tar
		go build -buildvcs=false -o trailcount ./cmd/trailcount`, "sh", work, releasedCommit)
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building commit %s (a shallow clone needs `git fetch --unshallow`): %w: %s", releasedCommit, err, out)
	}
	if err := os.Rename(work, dir); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return dir, nil
})

// Released returns the release's command, which lies at the top of its source.
func Released(t testing.TB) string {
	dir, err := buildRelease()
	require.NoError(t, err)
	return filepath.Join(dir, "trailcount")
}
