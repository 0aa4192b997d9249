package route

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func table(t testing.TB, routes, exclude string) *Table {
	t.Helper()
	table, err := New(strings.Fields(routes), strings.Fields(exclude))
	require.NoError(t, err)
	return table
}

func (t *Table) outcome(path string, status int) string {
	if t.Excluded([]byte(path)) {
		return "excluded"
	}
	return string(t.Append(nil, []byte(path), status))
}

func TestTheMostSpecificOfRoutesAndExclusionsWins(t *testing.T) {
	routes := table(t, "/api/users/{id} /api/users/me /static/{rest...} /{$} /healthz /internal/report /café /{lang}/about/us /static/about/us",
		"/healthz /internal/ /static/ping /api/users/0")
	for path, want := range map[string]string{
		"/api/users/7": "/api/users/{id}", "/api/users/me": "/api/users/me", "/api/users/%6De": "/api/users/me",
		"/api/users/": Unmatched, "/api/users/7/": Unmatched, "/api/users/a%2Fb": "/api/users/{id}", "/api/users/%": "/api/users/{id}",
		"/static/": "/static/{rest...}", "/static/a//b": "/static/{rest...}", "/static": Unmatched,
		"/": "/{$}", "": Unmatched, "*": Unmatched, "/caf%C3%A9": "/café", "/API/users/7": Unmatched,
		"/healthz": "excluded", "/healthz/": Unmatched, "/static/ping": "excluded", "/api/users/0": "excluded",
		"/internal/x": "excluded", "/internal/report": "/internal/report",
		"/internal/about/us": "excluded", "/sv/about/us": "/{lang}/about/us",
		"/internal/../big.iso": Unmatched, "/internal/%2e%2E/big.iso": Unmatched, "/internal/a..b": "excluded",
	} {
		require.Equal(t, want, routes.outcome(path, 404), path)
	}
	require.True(t, routes.HasExclusions())
	require.False(t, table(t, "/a", "").HasExclusions())
}

func TestAutomaticRoutes(t *testing.T) {
	routes := table(t, "", "/healthz")
	for path, want := range map[string]string{
		"/": "/", "/users/42/orders/7/": "/users/{id}/orders/{id}/", "/v2/facade//x": "/v2/facade//x", "/a/42.png": "/a/42.png",
		"/o/123E4567-e89b-12d3-a456-426614174000": "/o/{id}", "/c/9fceb02d0ae598e95dc970b74767f193": "/c/{id}", "/2025-03-10": "/2025-03-10",
		"": Unmatched, "*": Unmatched, "/healthz": "excluded",
	} {
		require.Equal(t, want, routes.outcome(path, 200), path)
	}
	require.Equal(t, Unmatched, routes.outcome("/users/42", 404))
	for _, piece := range []string{"x", "/", "/1", "/abc"} {
		require.Len(t, routes.outcome("/"+strings.Repeat(piece, 1<<20), 200), maxAutomaticBytes)
	}
}

func TestBadPatternsAreNamed(t *testing.T) {
	for pattern, want := range map[string]string{
		"": "must start with /", "GET /a": "no method", "/a?b=1": "query", "/a b": "%20", "/a\xff": "unprintable",
		"/{id": "bad wildcard", "/a{id}": "bad wildcard", "/{}": "bad wildcard", "/a/*": "bad wildcard", "/a/:id": "bad wildcard",
		"/{a...}/b": "must end", "/{$}/b": "must end", "/{a}/{a}": "two wildcards", "/a//b": "empty segment", "/a/../b": "empty segment",
		"/" + strings.Repeat("a", MaxPatternBytes): "longer than",
	} {
		_, err := New([]string{pattern}, nil)
		require.ErrorContains(t, err, fmt.Sprintf("routes: %.80q", pattern))
		require.ErrorContains(t, err, want)
		_, err = New(nil, []string{pattern})
		require.ErrorContains(t, err, fmt.Sprintf("exclude: %.80q", pattern))
	}
	for want, routes := range map[string][]string{
		"the same paths": {"/a/", "/a/{rest...}"}, "both match /a/b,": {"/a/{x}", "/{y}/b"}, "the limit is": slices.Repeat([]string{"/a"}, MaxPatterns+1),
	} {
		_, err := New(routes, nil)
		require.ErrorContains(t, err, want)
	}
	table(t, "/a/{x} /{y}/b /a/b /a/b", "/c/{x} /{y}/c")
}

func registers(mux *http.ServeMux, pattern string) (ok bool) {
	defer func() { ok = recover() == nil }()
	mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Route", pattern) })
	return true
}

func TestAgreesWithServeMux(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 0)), 0
	draw := func(inner, last []string) (path string) {
		for i := range random.IntN(4) {
			path += "/" + strings.Replace(inner[random.IntN(len(inner))], "x", fmt.Sprint("x", i), 1)
		}
		return path + "/" + last[random.IntN(len(last))]
	}
	for range 1000 {
		mux := http.NewServeMux()
		var all, routes, exclude []string
		for range 1 + random.IntN(10) {
			pattern := draw([]string{"a", "b", "ab", "{x}", "a%2Fb"}, []string{"a", "b", "{y}", "", "{$}", "{rest...}"})
			if len(all) == 1 && pattern != all[0] {
				pair := http.NewServeMux()
				_, err := New([]string{all[0], pattern}, nil)
				require.Equal(t, registers(pair, all[0]) && registers(pair, pattern), err == nil, "%s and %s", all[0], pattern)
			}
			if !registers(mux, pattern) {
				continue
			}
			if all = append(all, pattern); len(all) > 1 && random.IntN(4) == 0 {
				exclude = append(exclude, pattern)
			} else {
				routes = append(routes, pattern)
			}
		}
		ours, err := New(routes, exclude)
		require.NoError(t, err)
		for range 30 {
			path, response := draw([]string{"a", "b", "ab", "c", "%61", "a%2fb"}, []string{"a", "b", "c", ""}), httptest.NewRecorder()
			mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
			want := response.Header().Get("Route")
			switch {
			case response.Code == http.StatusNotFound:
				want = Unmatched
			case response.Code != http.StatusOK: // it redirects /a to /a/
				continue
			case slices.Contains(exclude, want):
				want = "excluded"
			}
			require.Equal(t, want, ours.outcome(path, 200), "%s in %v without %v", path, routes, exclude)
			compared++
		}
	}
	require.Greater(t, compared, 20_000)
}

func FuzzTable(f *testing.F) {
	f.Add("/a/{id} /b/ /{$}", "/b/c%20/{rest...}", "/b/c%20/d")
	f.Fuzz(func(t *testing.T, routes, exclude, path string) {
		table, err := New(strings.Fields(routes), strings.Fields(exclude))
		if err != nil {
			return
		}
		got := table.outcome(path, 200)
		require.LessOrEqual(t, len(got), maxAutomaticBytes)
		if len(table.listed) != 0 {
			require.Contains(t, append(strings.Fields(routes), Unmatched, "excluded"), got)
		}
	})
}

func twentyRoutes() (routes string, paths [][]byte) {
	for _, name := range strings.Fields("users orders products baskets reviews") {
		routes += fmt.Sprintf("/%s/{id} /api/v2/%[1]s /api/v2/%[1]s/{id} /api/v2/%[1]s/{id}/history ", name)
		paths = append(paths, []byte("/"+name+"/12345"), []byte("/api/v2/"+name+"/12345"))
	}
	return routes, paths
}

func TestNothingIsAllocated(t *testing.T) {
	routes, paths := twentyRoutes()
	to := make([]byte, 0, 1024)
	for _, table := range []*Table{table(t, routes, "/users/"), table(t, "", "/users/")} {
		require.Zero(t, testing.AllocsPerRun(10, func() {
			for _, path := range paths {
				table.Excluded(path)
				table.Append(to, path, 200)
			}
		}))
	}
}

func BenchmarkAppend(b *testing.B) {
	routes, paths := twentyRoutes()
	for name, table := range map[string]*Table{"20 routes": table(b, routes, ""), "automatic": table(b, "", "")} {
		b.Run(name, func(b *testing.B) {
			to := make([]byte, 0, 1024)
			for i := 0; b.Loop(); i++ {
				table.Append(to, paths[i%10], 200)
			}
		})
	}
}
