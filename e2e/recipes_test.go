package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/influxdata/toml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// section is one recipe of the manual.
type section struct {
	// blocks are its code blocks, by language.
	blocks map[string][]string
}

func recipe(t *testing.T, title string) section {
	_, text, found := strings.Cut(string(readSource(t, "docs", "recipes.md")), "\n## "+title+"\n")
	require.True(t, found, title)
	text, _, _ = strings.Cut(text, "\n## ")
	s := section{blocks: map[string][]string{}}
	for _, m := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(text, -1) {
		s.blocks[m[1]] = append(s.blocks[m[1]], m[2])
	}
	return s
}

// kitchen runs a recipe as it is written, but on servers, ports and files of its own.
type kitchen struct {
	section
	t                 *testing.T
	dir, server, port string
}

func newKitchen(t *testing.T, title string) kitchen {
	t.Parallel()
	return kitchen{section: recipe(t, title), t: t, dir: t.TempDir(), server: testbed.NewMemcached(t).Addr, port: testbed.FreeAddr(t)}
}

// localize replaces what a text names, and then each pair of more.
func (k kitchen) localize(text string, more ...string) string {
	ours := []string{"cache-1:11211", k.server, "127.0.0.1:8125", k.port, "127.0.0.1:5514", k.port}
	return strings.NewReplacer(append(ours, more...)...).Replace(text)
}

// args returns those of the command in the recipe's block for telegraf.conf.
func (k kitchen) args(more ...string) []string {
	var conf struct {
		Inputs, Outputs struct {
			Execd []struct {
				Command, Namepass     []string
				Signal, FlushInterval string
			}
		}
	}
	require.NoError(k.t, toml.Unmarshal([]byte(k.localize(k.blocks["toml"][0], more...)), &conf))
	return append(conf.Inputs.Execd, conf.Outputs.Execd...)[0].Command[1:]
}

// host starts the recipe's agent on a log that has some lines.
func (k kitchen) host(name, lines string, more ...string) *testbed.Agent {
	log := testbed.WriteFile(k.t, k.dir, name+".log", lines)
	args := k.args(append(more, "/var/log/nginx/access.log", log)...)
	return testbed.NewAgent(k.t, binary, append(args, "--hostname", name)...)
}

// shell runs some of the recipe's commands.
func (k kitchen) shell(commands string) (output string, status int) {
	cmd := exec.Command("sh", "-ec", k.localize(commands))
	cmd.Env = []string{"PATH=" + filepath.Dir(binary) + ":/usr/bin:/bin", "XDG_STATE_HOME=" + k.dir, "GORACE=atexit_sleep_ms=0"}
	out, _ := cmd.CombinedOutput() // the status says how it went
	return string(out), cmd.ProcessState.ExitCode()
}

// served returns n lines in the format of the recipe for a balancer.
func served(n int, ago time.Duration, peer, path string, status int, forwarded string, seconds float64) string {
	stamp := time.Now().Add(-ago).Format("02/Jan/2006:15:04:05 -0700")
	line := fmt.Sprintf(`%s - - [%s] "GET %s HTTP/1.1" %d 100 "-" "Agent/1.0" "%s" rt=%.3f`, peer, stamp, path, status, forwarded, seconds)
	return strings.Repeat(line+"\n", n)
}

// awaitPoint waits for the one complete point of a measurement and some tags.
func awaitPoint(t *testing.T, a *testbed.Agent, name string, tags ...string) (found testbed.Point) {
	t.Helper()
	testbed.Eventually(t, func() error {
		got := a.Gather().Where(name, tags...)
		if len(got) != 1 || got[0].Int("missing") != 0 {
			return fmt.Errorf("got %v", got)
		}
		found = got[0]
		return nil
	})
	return found
}

func TestRecipeBehindABalancer(t *testing.T) {
	k := newKitchen(t, "Behind a balancer")
	lines := served(3, 5*time.Minute, "10.0.0.3", "/", 200, "203.0.113.9, 192.0.2.5", 0.01)
	top := awaitPoint(t, k.host("a", lines), "trailcount_top", "counter=requests", "window=1h")
	assert.Equal(t, "192.0.2.5", top.Fields()["item"])

	pasted := run(t, lines, "report", "--log-format", k.blocks["nginx"][0], "--trusted-proxies", "private", "-")
	assert.Contains(t, pasted.stdout, "192.0.2.5", "the lines are in the recipe's format: %s", pasted.stderr)
}

func TestRecipeLatencyObjective(t *testing.T) {
	k := newKitchen(t, "A latency objective")
	a := k.host("a", served(3, 5*time.Minute, "::1", "/", 200, "-", 0.3)+served(1, 5*time.Minute, "::1", "/", 200, "-", 0.301))
	assert.EqualValues(t, 3, awaitPoint(t, a, "trailcount_latency", "window=1h").Int("within_300ms"))
}

func TestRecipeLongPolls(t *testing.T) {
	k := newKitchen(t, "WebSockets and long polls")
	const ago = 5 * time.Minute
	a := k.host("a", served(1, ago, "::1", "/", 200, "-", 0.01)+served(1, ago, "::1", "/events/7", 200, "-", 25)+served(1, ago, "::1", "/ws", 101, "-", 900))
	assert.EqualValues(t, 1, awaitPoint(t, a, "trailcount_latency", "window=1h").Int("count"))
	awaitTotal(t, a, "requests", "1h", 3, 0)
}

func TestRecipeIncident(t *testing.T) {
	k := newKitchen(t, "Find an incident's cause")
	usual := func(ago time.Duration) string { return served(50, ago, "192.0.2.1", "/search", 200, "-", 0.01) }
	incident := served(30, 23*time.Minute, "203.0.113.66", "/checkout", 503, "-", 0.01)
	reporter := k.host("web-1", usual(40*time.Minute)+usual(23*time.Minute), "zone=b", "zone=a")
	awaitTotal(t, reporter, "requests", "1h", 100, 0)
	k.host("web-3", usual(40*time.Minute)+usual(23*time.Minute))
	k.host("web-4", usual(40*time.Minute)+usual(23*time.Minute)+incident)
	awaitTotal(t, reporter, "requests", "1h", 330, 0)

	commands := strings.Split(strings.TrimSpace(k.blocks["sh"][0]), "\n")
	for i, want := range []string{`(?m)^ZONE .*\nb `, `(?ms)^web-4 [^\n]*failing.*^ROUTE [^\n]*\n/checkout `, `(?m)^203\.0\.113\.66 +30 `} {
		output, status := k.shell(commands[i])
		require.Zero(t, status, output)
		assert.Regexp(t, want, output)
	}
}

func TestRecipeCanaryGate(t *testing.T) {
	k := newKitchen(t, "A canary gate")
	gate := func(want int) {
		t.Helper()
		testbed.Eventually(t, func() error {
			output, status := k.shell(k.blocks["sh"][0])
			return expect(status == want, "status %d:\n%s", status, output)
		})
	}
	gate(3)
	const ago = 2 * time.Minute
	k.host("stable", served(100, ago, "::1", "/", 500, "-", 1), "track=canary", "track=stable")
	k.host("good", served(100, ago, "::1", "/", 200, "-", 0.01))
	gate(0)
	k.host("bad", served(5, ago, "::1", "/", 500, "-", 0.01))
	gate(1)
}

func TestRecipeAutoscaling(t *testing.T) {
	k := newKitchen(t, "Autoscaling")
	lines := served(1, 5*time.Minute, "::1", "/", 200, "-", 0.01)
	reporter := k.host("web-0", lines)
	awaitTotal(t, reporter, "requests", "1h", 1, 1) // one of two expected hosts
	k.host("web-3", lines)
	leaving, dying := k.host("web-1", lines), k.host("web-2", lines)
	awaitTotal(t, reporter, "requests", "1h", 4, 0)

	leaving.Stop()
	dying.Kill()
	awaitTotal(t, reporter, "requests", "1h", 4, 1)
	testbed.Eventually(t, func() error {
		output, status := k.shell(k.blocks["sh"][0])
		return expect(status == 0, "%s", output)
	})
	awaitTotal(t, reporter, "requests", "1h", 4, 0)
}

func TestRecipeStatsD(t *testing.T) {
	k := newKitchen(t, "StatsD")
	a := listeningAgent(t, k.args()...)
	sendTo(t, "udp://"+k.port, "orders:1|c|#endpoint:/pay", "checkout:12|ms")
	points := awaitTotal(t, a, "orders", "1h", 1, 0)
	assert.Len(t, points.Where("trailcount_by", "origin=app", "endpoint=/pay", "window=1h"), 1)
	assert.NotEmpty(t, points.Where("trailcount_latency", "counter=checkout"))
}

func TestRecipeAnyTelegrafInput(t *testing.T) {
	k := newKitchen(t, "Any Telegraf input")
	a := testbed.NewAgent(t, binary, "--servers", k.server, "--prefix", "web")
	startFeed(t, k.args()[1:]...).write("http_response response_time=0.012", "net,interface=eth0 bytes_sent=100i", "net,interface=eth0 bytes_sent=130i")
	points := awaitTotal(t, a, "net_bytes_sent", "1h", 30, 0)
	assert.EqualValues(t, 1, points.Where("trailcount_latency", "counter=http_response_response_time", "window=1m")[0].Int("count"))
}

func TestRecipeSyslog(t *testing.T) {
	k := newKitchen(t, "A log that goes to syslog")
	a := listeningAgent(t, k.args()...)
	visitOnce(t, startSyslogNginx(t, k.port, testbed.FreeAddr(t)), "/")
	awaitTotal(t, a, "requests", "1h", 1, 0)
}
