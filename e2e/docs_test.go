package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/influxdata/toml"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/process/version"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// examples returns the manual's code blocks of a language.
func examples(t *testing.T, language, pattern string) (blocks []string) {
	pages, err := filepath.Glob(filepath.Join(testbed.Root(), pattern))
	require.NoError(t, err)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			blocks = append(blocks, m[1])
		}
	}
	require.NotEmpty(t, blocks)
	return blocks
}

// The servers that examples name are replaced, so that nothing but our own is dialled.
var exampleServer = regexp.MustCompile(`[\w.-]+:11211|/run/memcached/[\w/]+\.sock|127\.0\.0\.1:(?:8125|5514)`)

func TestConfigExamplesLoad(t *testing.T) {
	t.Parallel()
	blocks := []string{string(readSource(t, "plugins", "inputs", "trailcount", "sample.conf")), string(readSource(t, "deploy", "execd.conf"))}
	for _, pattern := range []string{"README.md", "docs/*.md", "plugins/*/*/README.md"} {
		blocks = append(blocks, examples(t, "toml", pattern)...)
	}
	for _, block := range blocks {
		if strings.HasPrefix(block, "[[outputs.") {
			continue // Telegraf's own, which has a test with its server
		}
		dir := t.TempDir()
		block = exampleServer.ReplaceAllStringFunc(block, func(string) string { return testbed.FreeAddr(t) })
		block = strings.NewReplacer("/var/", dir+"/", "/etc/trailcount/trailcount.conf", testbed.WriteFile(t, dir, "own.conf", "[[inputs.trailcount]]")).Replace(block)
		args := []string{"--config", testbed.WriteFile(t, dir, "example.conf", block)}
		if strings.Contains(block, "[[inputs.execd]]") {
			var conf struct {
				GlobalTags map[string]string
				Inputs     struct {
					Execd []struct {
						Command, Tagexclude []string
						Signal              string
					}
				}
			}
			require.NoError(t, toml.Unmarshal([]byte(block), &conf))
			args = conf.Inputs.Execd[0].Command[1:]
			if !strings.Contains(block, "--config") {
				args = append(args, "--state-file", dir+"/state.db")
			}
		} else if !strings.Contains(block, "\n  state_file") {
			testbed.WriteFile(t, dir, "example.conf", strings.Replace(block, "[[inputs.trailcount]]", "[[inputs.trailcount]]\nstate_file = '"+dir+"/state.db'", 1))
		}
		requireAnswer(t, block, args)
	}
}

// requireAnswer keeps stdin open until the answer has come, because an agent that
// is asked to exit gives a gather only a second.
func requireAnswer(t *testing.T, block string, args []string) {
	cmd := exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+t.TempDir(), "GORACE=atexit_sleep_ms=0", "NODE_NAME=node-1")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	p := testbed.Start(t, cmd)
	_, err = fmt.Fprintln(stdin)
	require.NoError(t, err, block)
	testbed.Eventually(t, func() error {
		require.Empty(t, p.Errors(), block)
		return expect(strings.Contains(p.Log.String(), "trailcount_health"), "no answer with\n%s", block)
	})
	require.NoError(t, stdin.Close())
	p.AwaitExit()
	require.True(t, p.ProcessState.Success(), "%s\n%s", block, &p.Log)
}

func TestApplicationExamplesCount(t *testing.T) {
	t.Parallel()
	m, dir := testbed.NewMemcached(t), t.TempDir()
	a := testbed.NewAgent(t, binary, "--servers", m.Addr, "--prefix", "SHOP", "--key", "orders")
	awaitKey(t, "orders", 0, a)
	_, port, _ := strings.Cut(m.Addr, ":")
	source := func(language, name, around string) string {
		text := strings.NewReplacer("localhost", "127.0.0.1", "11211", port).Replace(examples(t, language, "docs/applications.md")[0])
		return testbed.WriteFile(t, dir, name, fmt.Sprintf(around, text))
	}
	testbed.Run(t, "java", "-cp", testbed.SpymemcachedJar, source("java", "A.java", "class A { public static void main(String[] a) throws Exception {\n%s}}"))
	testbed.Run(t, "php", source("php", "a.php", "<?php\n%s"))
	testbed.Run(t, "/usr/bin/python3", source("python", "a.py", "%s"))
	awaitKey(t, "orders", 3, a)

	// In a module of its own, which can import only what is public.
	const module = "github.com/trailcount/trailcount"
	source("go", "main.go", "package main\nimport (\"log\"; \""+module+"/fleet\"; \""+module+"/mempool\")\nfunc main() {\n%s}")
	ours := strings.Replace(string(readSource(t, "go.mod")), module, "example.com/shop", 1)
	require.NotContains(t, ours, "replace", "go install would refuse it")
	testbed.WriteFile(t, dir, "go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %[3]q\n", ours, module, testbed.Root()))
	testbed.WriteFile(t, dir, "go.sum", string(readSource(t, "go.sum")))
	testbed.Run(t, "go", "-C", dir, "run", "main.go")
	testbed.Eventually(t, func() error {
		got := a.Gather().Where("trailcount_by", "origin=app", "country=se", "window=1h")
		return expect(len(got) == 1 && got[0].Int("sum") == 1 && got[0].Int("missing") == 0, "got %v", got)
	})
}

func TestReplayLoadsIntoInfluxDB(t *testing.T) {
	s := newSite(t)
	db := newInfluxDB(t)
	s.past("a")
	s.append("a", time.Now().Add(-2*time.Minute))
	testbed.WriteFile(t, s.dir, "points.txt", run(t, "", "replay", "--prefix", "web", "--tags", "vhost", s.log("a")).stdout)
	loads := slices.DeleteFunc(examples(t, "sh", "docs/report.md"), func(block string) bool { return !strings.HasPrefix(block, "split ") })
	require.Len(t, loads, 1)
	load := strings.Replace(loads[0], "http://localhost:8086", db.url, 1)
	testbed.Run(t, "sh", "-ec", "export no_proxy=127.0.0.1; cd "+s.dir+"\n"+load)
	q := statements(t, "points.md")["Bytes in the last hour"]
	db.await(strings.ReplaceAll(q, "- 2m", "- 5m"), fmt.Sprint(s.total(), 0))
}

var (
	sqlBlock = regexp.MustCompile("(?s)```sql\n(.*?)```")
	// A statement may have a comment above it, and goes on until a blank line or the next one.
	sqlStatement = regexp.MustCompile(`(?m)^(?:-- (.*)\n)?(.+\n(?:(?:[ )]|WHERE|AND|GROUP).*\n)*)`)
)

// statements returns a page's queries by their comments, or by their text if they have none.
func statements(t *testing.T, page string) map[string]string {
	queries := map[string]string{}
	for _, block := range sqlBlock.FindAllStringSubmatch(string(readSource(t, "docs", page)), -1) {
		for _, m := range sqlStatement.FindAllStringSubmatch(block[1], -1) {
			queries[cmp.Or(m[1], m[2])] = m[2]
		}
	}
	return queries
}

func TestManualQueries(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	want := map[string][]string{
		"Bytes in the last hour":                  {"4200 0"},
		"The share of requests that failed":       {"0.16666666666666666"},
		"Requests in the last minute, by vhost":   {"vhost:api: 2", "vhost:shop: 4"},
		"Requests per second over time, by vhost": {"vhost:api: ~0.0333", "vhost:shop: ~0.0667"},
		"The 99th percentile of each route":       {"route:/pay: ~300", "route:/users/{id}: ~2000", "route:unmatched: ~40"},
		"The busiest clients":                     {"rank:1: 4 192.0.2.1", "rank:2: 2 192.0.2.2"},
	}
	const missing = "Who is missing, and why"
	ours := statements(t, "points.md")
	require.Len(t, ours, len(want)+1)
	for name, rows := range want {
		s.await(ours[name], rows...)
	}
	s.await(recipe(t, "A latency objective").blocks["sql"][0], "0.8333333333333334")
	s.await(examples(t, "sql", "docs/start.md")[0], "36 0")
	s.telegrafs[0].End(syscall.SIGTERM)
	s.awaitNamed(ours[missing], "name:a reason:stopped")

	pages, err := filepath.Glob(filepath.Join(testbed.Root(), "docs", "*.md"))
	require.NoError(t, err)
	for _, page := range pages {
		if page = filepath.Base(page); page != "billing.md" { // which is tested on a month's periods
			for _, q := range statements(t, page) {
				require.NotEmpty(t, s.query(q), "%s: %s", page, q)
			}
		}
	}
}

// The package is unpacked, not installed, so that the test leaves the machine as it was.
func TestPackageRunsUnprivilegedUnderTelegraf(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "package")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o777))
	for _, packager := range []string{"deb", "rpm"} {
		testbed.Run(t, "env", "-C", testbed.Root(), "ARCH=amd64", "VERSION="+version.Number, "BINARY="+binary,
			testbed.Tool(t, "nfpm"), "package", "--config", "deploy/nfpm.yaml", "--target", dir+"/package."+packager)
	}
	require.Contains(t, testbed.Run(t, "rpm", "--dbpath", dir+"/rpmdb", "-qpc", dir+"/package.rpm"), "/etc/trailcount/trailcount.conf")
	testbed.Run(t, "dpkg-deb", "-x", dir+"/package.deb", dir)
	require.FileExists(t, dir+"/usr/share/trailcount/grafana/alerts.yaml")
	testbed.Run(t, "promtool", "check", "config", dir+"/usr/share/trailcount/prometheus/prometheus.yml")
	testbed.Run(t, "cp", testbed.Tool(t, "telegraf"), dir)
	testbed.Run(t, "sed", "-i", "-e", `s|"/|"`+dir+`/|g`, "-e", `$a [[outputs.file]]`, dir+"/etc/trailcount/execd.conf.example")
	testbed.Run(t, "sed", "-i", "-e", `s|"/|"`+dir+`/|g`, "-e", "s|localhost:11211|"+testbed.NewMemcached(t).Addr+"|", "-e", "s|# state_file|state_file|",
		dir+"/etc/trailcount/trailcount.conf")
	testbed.Run(t, "install", "-dm777", dir+"/var", dir+"/var/log/nginx")
	log := testbed.WriteFile(t, dir, "var/log/nginx/access.log", loggen.New(1).At(time.Now().Add(-time.Minute)).Combined())
	require.NoError(t, os.Chmod(log, 0))

	cmd := exec.Command(dir+"/telegraf", "--config", dir+"/etc/trailcount/execd.conf.example",
		"--config", testbed.WriteFile(t, dir, "agent.conf", "[agent]\ninterval = '1s'\nflush_interval = '1s'"))
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	telegraf := testbed.Start(t, cmd)
	defer telegraf.End(syscall.SIGTERM)
	await := func(pattern string) {
		testbed.Eventually(t, func() error {
			return expect(regexp.MustCompile(pattern).MatchString(telegraf.Log.String()), "no %s", pattern)
		})
	}
	await(`W! .*user \w+ cannot read ` + log + `: permission denied.*usermod -aG adm`)
	require.NoError(t, os.Chmod(log, 0o644))
	await(`trailcount,counter=requests,host=fleet,origin=log,prefix=DEFAULT,window=1h .*sum=1i`)
	require.Empty(t, telegraf.Errors())
	require.FileExists(t, dir+"/var/lib/telegraf/trailcount-DEFAULT.db")
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^):#]*)#?([\w-]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	pages, err := filepath.Glob(filepath.Join(testbed.Root(), "docs", "*.md"))
	require.NoError(t, err)
	for _, page := range append(pages, filepath.Join(testbed.Root(), "README.md")) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, m := range link.FindAllStringSubmatch(string(text), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(m[1], filepath.Base(page)))
			_, err := os.Stat(target)
			require.NoError(t, err, page)
			if m[2] == "" {
				continue
			}
			linked, err := os.ReadFile(target)
			require.NoError(t, err)
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(string(linked), -1) {
				words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(title[1]), "")
				anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
			}
			require.Contains(t, anchors, m[2], "%s links to %s", page, m[0])
		}
	}
}
