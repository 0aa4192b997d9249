package route

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzTheStemChangesNoMatch(f *testing.F) {
	table, err := New(
		[]string{"/api/v2/users/{id}", "/api/v2/users/me", "/api/v2/files/", "/api/v2/ping", "/api/{version}/status", "/"},
		[]string{"/healthz", "/api/v2/users/{id}/ping"})
	require.NoError(f, err)
	require.Equal(f, "/api/v2", table.stem.text)
	for _, rest := range []string{"", "/", "x/users/1", "/users/1", "/%75sers/me", "/status", "/files/a/b", "/users/1/ping", "//"} {
		f.Add("/api/v2" + rest)
	}
	f.Fuzz(func(t *testing.T, path string) {
		if isAbsolute([]byte(path)) {
			require.Same(t, table.root.find([]byte(path)), table.find([]byte(path)))
		}
	})
}
