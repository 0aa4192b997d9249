package follow

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAlternativesAreCounted(t *testing.T) {
	for pattern, want := range map[string]int{
		"/log/a.log": 1, "/log/{a,b,c}/{x,y}.log": 6, "/log/{a,b{1,2,3},}": 5, `/log/\{a,b\}`: 1, "/log/[{,}]{a,b}": 2,
	} {
		require.Equal(t, want, alternatives(pattern), pattern)
	}
}

func TestTooManyAlternativesAreRefused(t *testing.T) {
	require.NoError(t, ValidatePattern(strings.Repeat("{a,b}", 13)))
	for _, groups := range []int{14, 26, 500} {
		require.ErrorContains(t, ValidatePattern(strings.Repeat("{a,b}", groups)), "10000 paths, which is the limit")
	}
}

func TestAnOptionalLogMayBeAbsent(t *testing.T) {
	r := newRig(t, "pods/*/access.log")
	r.optional = true
	r.start(Saved{}, true)
	require.Equal(t, Status{Through: r.now.Unix()}, r.status)

	r.shell("mkdir -p pods/a pods/b; ln -s ../../access.log pods/a/; ln -s gone pods/b/access.log")
	r.write(3)
	r.requireExact()
	require.Empty(t, r.warnings)
}

func TestAnOptionalLogMustBeReadableIfItIsThere(t *testing.T) {
	r := newRig(t, "pods")
	r.optional = true
	r.shell("mkdir pods")
	r.start(Saved{}, true)
	require.Equal(t, Status{Unreadable: 1}, r.status)
}
