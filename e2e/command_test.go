package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/process/version"
	"github.com/trailcount/trailcount/internal/testbed"
)

func TestBadConfigurationNamesTheOption(t *testing.T) {
	t.Parallel()
	const block, servers = "[[inputs.trailcount]]\n", "servers = [\"127.0.0.1:1\"]\n"
	const bucket, log = "[[inputs.trailcount.bucket]]\nkeys = [\"a\"]\n", "[[inputs.trailcount.access_log]]\nfiles = [\"a.log\"]\n"
	for text, want := range map[string]string{
		"":                                        "no [[inputs.trailcount]] block",
		block + "windws = []":                     "windws",
		block + servers + bucket + "layot = 1":    "layot",
		block + "prefix = \"my web\"":             "prefix:",
		block + "windows = [\"25h\"]":             "windows:",
		block + "report = \"yes\"":                "report:",
		block + "hostname = \"${NOT_SET}\"":       "hostname:",
		block + "connections = 0":                 "connections:",
		block + "servers = [\"a:b\"]":             "servers:",
		block + bucket:                            "servers:",
		block + servers + "password = \"@{a:b}\"": "password:",
		block + servers + "tls_ca = \"absent\"":   `certificate "absent"`,
		block + servers + bucket + bucket:         "same series",
		strings.Repeat(block+servers+bucket, 2):   "same series",
		strings.Repeat(block+log, 2):              "same series",
		block + log + "tags = [\"url\"]":          "tags:",
		block + log + "format = 'nginx default'":  "format:",
	} {
		path := testbed.WriteFile(t, t.TempDir(), "trailcount.conf", text)
		got := run(t, "", "--config", path)
		require.Equal(t, 1, got.code, text)
		require.Regexp(t, `^E! [^\n]+\n$`, got.stderr, text)
		require.Contains(t, got.stderr, want, text)
		require.Contains(t, got.stderr, path, text)
	}
	for want, args := range map[string][]string{
		"keys:": {"--servers", "127.0.0.1:1", "--key", "a b"}, "-windows": {"--windows", "soon"}, "-sever": {"--sever", "a"},
		"--prefix cannot": {"--config", "a", "--prefix", "b"}, "needs quotes": {"--log", "a.log", "b.log"}, "not show": {"shew"},
	} {
		require.Contains(t, run(t, "", args...).stderr, want)
	}
}

func TestOnePromptIsAnsweredForEveryBlock(t *testing.T) {
	s := newSite(t)
	s.past("a")
	block := "[[inputs.trailcount]]\r\nprefix = %q\r\nstate_file = %q\r\ntimeout = \"20s\"\r\n[inputs.trailcount.tags]\r\nsite = \"eu\"\r\n[[inputs.trailcount.access_log]]\r\nfiles = [%q]\r\nformat = %q\r\n"
	text := "\uFEFF" + fmt.Sprintf(block, "one", s.state("one"), s.log("a"), "combined") +
		fmt.Sprintf(block, "two", s.state("two"), s.log("a"), `$host:443 $remote_addr - - [$time_local] "$request" $status $body_bytes_sent`)
	got := run(t, "\n", "--config", testbed.WriteFile(t, s.dir, "trailcount.conf", text))
	require.Equal(t, outcome{stdout: got.stdout}, got)
	points := testbed.ParsePoints(t, got.stdout).Where("trailcount", "site=eu", "counter=bytes", "window=1h")
	require.Len(t, points, 2)
	for _, p := range points {
		require.Equal(t, s.total(), p.Int("sum"))
	}
}

func TestPollsUntilTheFirstPrompt(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(binary, "--poll_interval", "50ms")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	p := testbed.Start(t, cmd)
	gathers := func() int { return strings.Count(p.Log.String(), "trailcount_health") }
	testbed.Eventually(t, func() error { return expect(gathers() >= 3, "no polls") })
	_, err = io.WriteString(stdin, "\n")
	require.NoError(t, err)
	testbed.Eventually(t, func() error {
		before := gathers()
		time.Sleep(time.Second)
		return expect(gathers() == before, "it polls on")
	})
}

func look(t *testing.T, args ...string) (f show.Fleet) {
	t.Helper()
	got := run(t, "", append([]string{"show", "--json"}, args...)...)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &f), got.stderr)
	return f
}

func TestShowAndCheckOnlyRead(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t)
	m.Set("web_orders", "1234")
	m.Set("web_junk", "x")
	for _, a := range s.fleet(m.Addr, two...) {
		a.Stop()
	}
	writes, flags := m.Stat("cmd_set"), []string{"--servers", m.Addr, "--prefix", "web", "--key", "o*", "--delay", "0s"}
	time.Sleep(time.Second)

	f := look(t, flags...)
	var trend int64
	for _, n := range f.Counters[0].Trend {
		trend += n
	}
	require.Equal(t, []int64{s.total(), s.total()}, []int64{f.Counters[0].Windows[1].Sum, trend})
	require.Equal(t, []show.Writer{{Host: "a", Origin: "log", Version: version.Number, Share: 0.5, LagSeconds: f.Writers[0].LagSeconds, Missing: true, Stopped: true}}, f.Writers[:1])
	text := run(t, "", append([]string{"show"}, flags...)...).stdout
	require.Regexp(t, `requests +log .* 288 \(2 missing\) +[▁-█]{30}\n`, text)
	require.Regexp(t, `web_orders +1,234 +windows unknown`, text)
	require.NotContains(t, text, "\x1b")

	flags = append([]string{"check", "--state-file", s.state("a"), "--hostname", "a", "--log", s.log("a")}, flags...)
	got := run(t, "", flags...)
	require.Zero(t, got.code, got.stdout)
	require.Regexp(t, `(?s)no evictions.*clock agrees.*room for.*1 keys match.*read 100 of its last 100.*sound.*warnings: 0`, got.stdout)
	for want, more := range map[string][]string{
		"FAIL .*no such file":                  {"--log", s.log("c")},
		"FAIL .*set format":                    {"--log-format", "json"},
		"FAIL .*web_junk":                      {"--key", "junk"},
		"FAIL .*refused":                       {"--servers", testbed.FreeAddr(t)},
		"FAIL .*raise its limi":                {"--expected-hosts", "500"},
		"(?s)warn .*DEFAULT.*FAIL +state file": {"--prefix", "DEFAULT", "--state-file", s.log("a") + "/x"},
	} {
		got := run(t, "", append(flags, more...)...)
		require.Equal(t, 1, got.code)
		require.Regexp(t, want, got.stdout)
	}
	require.Equal(t, writes, m.Stat("cmd_set"))
}
