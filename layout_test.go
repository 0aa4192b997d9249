// Package trailcount_test holds the rule that keeps the tree in the order of the data's flow.
package trailcount_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/trailcount/trailcount/"

// layers lists the folders from the top down. A package may import those of its
// own folder and of any lower layer. So only tests can import internal/testbed.
var layers = [][]string{
	{"bench", "e2e"},
	{"internal/testbed"},
	{"cmd"},
	{"plugins"},
	{"internal/output"},
	{"internal/agent"},
	{"internal/source", "fleet"},
	{"internal/store"},
	{"internal/buckets"},
	{"counter", "mempool", "internal/process"},
}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

func place(pkg string) (layer int, folder string) {
	for layer, folders := range layers {
		for _, folder := range folders {
			if within(pkg, folder) {
				return layer, folder
			}
		}
	}
	return -1, ""
}

// objection says why a package may not have an import, or nothing if it may.
func objection(pkg, imported string) string {
	layer, folder := place(pkg)
	target, ours := strings.CutPrefix(imported, module)
	targetLayer, targetFolder := place(target)
	switch {
	case layer < 0:
		return "its folder is in no layer"
	case ours && targetFolder != folder && targetLayer <= layer:
		return "imports run down the layers"
	case folder == "internal/buckets" && within(imported, "net", "os", "io/fs", "io/ioutil", "syscall", "golang.org/x/sys", "go.etcd.io/bbolt", "github.com/bradfitz/gomemcache"):
		return "buckets use neither the network nor files"
	case within(imported, "github.com/influxdata/telegraf") && within(pkg, "fleet", "internal/store", "internal/buckets", "counter", "mempool", "internal/process"):
		return "the library and what it is built on do without Telegraf"
	}
	return ""
}

// usesOnlyHostname reports whether all that a file wants of os is the machine's name.
func usesOnlyHostname(file *ast.File) bool {
	for node := range ast.Preorder(file) {
		if use, ok := node.(*ast.SelectorExpr); ok && types.ExprString(use.X) == "os" && use.Sel.Name != "Hostname" {
			return false
		}
	}
	return true
}

// The files are parsed, not built, so those of every system are seen.
func TestImportsRunOneWay(t *testing.T) {
	imports := 0
	require.NoError(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imports++; spec.Path.Value == `"os"` && usesOnlyHostname(file) {
				continue
			}
			if why := objection(path.Dir(filepath.ToSlash(name)), strings.Trim(spec.Path.Value, `"`)); why != "" {
				t.Errorf("%s imports %s, but %s", name, spec.Path.Value, why)
			}
		}
		return nil
	}))
	require.Positive(t, imports)
}

func TestWrongImportsAreRefused(t *testing.T) {
	for pkg, imported := range map[string]string{
		"internal/store/statefile": module + "internal/agent",
		"internal/source/follow":   module + "fleet",
		"fleet":                    module + "internal/source/follow",
		"counter":                  module + "mempool",
		"cmd/trailcount":           module + "internal/testbed/loggen",
		"internal/buckets/record":  "net/http",
		"mempool":                  "github.com/influxdata/telegraf/config",
		"internal/util":            "fmt",
	} {
		assert.NotEmpty(t, objection(pkg, imported), "%s imports %s", pkg, imported)
	}
}

// People look for these where the first release had them.
func TestTopOfTheRepositoryKeepsItsFiles(t *testing.T) {
	for _, name := range []string{"go.mod", "plugins", "counter", "mempool", "sample.conf", "cmd", "README.md", "Makefile"} {
		_, err := os.Stat(name)
		assert.NoError(t, err)
	}
	top, err := os.ReadFile("sample.conf")
	require.NoError(t, err)
	embedded, err := os.ReadFile("plugins/inputs/trailcount/sample.conf")
	require.NoError(t, err)
	assert.Equal(t, string(embedded), string(top))
}
