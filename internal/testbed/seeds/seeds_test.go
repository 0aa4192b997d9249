package seeds

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSeedsFollowFromTheCommit(t *testing.T) {
	commit, err := git("rev-parse", "HEAD")
	if err != nil {
		require.Equal(t, []uint64{0, 1}, choose(t, 2))
		return
	}
	first := firstOf(commit)
	require.Equal(t, []uint64{0, 1, first, first + 1}, choose(t, 2))
	require.NotEqual(t, first, firstOf(commit+"0"))
	require.Equal(t, "./internal/testbed/seeds", packagePath())
}
