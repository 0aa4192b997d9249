package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// runningFeed is the subcommand, written to as outputs.execd does.
type runningFeed struct {
	*testbed.Process
	t     *testing.T
	stdin io.WriteCloser
}

func startFeed(t *testing.T, args ...string) runningFeed {
	cmd := exec.Command(binary, append([]string{"feed"}, args...)...)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	return runningFeed{Process: testbed.Start(t, cmd), t: t, stdin: stdin}
}

func (f runningFeed) write(lines ...string) {
	_, err := io.WriteString(f.stdin, strings.Join(lines, "\n")+"\n")
	require.NoError(f.t, err)
}

func (f runningFeed) stop() {
	require.NoError(f.t, f.stdin.Close())
	f.AwaitExit()
	require.True(f.t, f.ProcessState.Success(), f.Log.String())
}

// serviceScript is a Python service's 100 orders, which took 1 to 100 ms times a factor.
const serviceScript = `import statsd, sys
client = statsd.StatsClient("127.0.0.1", int(sys.argv[1]))
for ms in range(1, 101):
    with client.pipeline() as batch:
        batch.incr("orders", 2)
        batch.timing("checkout", ms * int(sys.argv[2]))
`

// setSentBytes writes what the kernel would say of eth0, for Telegraf's net input to read.
func setSentBytes(t *testing.T, proc string, sent int) {
	text := fmt.Sprintf("Inter-| Receive | Transmit\n face |bytes packets|bytes packets\n  eth0: 1 1 0 0 0 0 0 0 %d 1 0 0 0 0 0 0\n", sent)
	require.NoError(t, os.MkdirAll(filepath.Join(proc, "net"), 0o755))
	require.NoError(t, os.Rename(testbed.WriteFile(t, proc, "next", text), filepath.Join(proc, "net", "dev")))
}

func TestPythonServicesAndTelegrafsNetInputAddUpInInfluxDB(t *testing.T) {
	t.Parallel()
	db, server := newInfluxDB(t), testbed.NewMemcached(t).Addr
	var telegrafs []*testbed.Process
	for i, host := range []string{"a", "b"} {
		dir, port := t.TempDir(), testbed.FreeAddr(t)
		setSentBytes(t, dir, 1_000_000)
		fleet := fmt.Sprintf(`"--servers", %q, "--prefix", "web", "--hostname", %q`, server, host)
		cmd := exec.Command(testbed.Tool(t, "telegraf"), "--config", testbed.WriteFile(t, dir, "telegraf.conf", fmt.Sprintf(`
			[agent]
			  interval = "1s"
			  flush_interval = "1s"
			[[inputs.net]]
			  interfaces = ["eth0"]
			[[outputs.execd]]
			  namepass = ["net"]
			  command = [%[1]q, "feed", %[2]s, "--increase", "net.bytes_sent", "--tags", "interface"]
			[[inputs.execd]]
			  command = [%[1]q, %[2]s, "--statsd", "udp://%[3]s", "--state-file", "%[4]s/state.db"]
			  signal = "STDIN"
			[[outputs.influxdb]]
			  namepass = ["trailcount*", "net"]
			  timeout = "1m"
			  urls = [%[5]q]`, binary, fleet, port, dir, db.url)))
		cmd.Env = append(os.Environ(), "HOST_PROC="+dir)
		telegrafs = append(telegrafs, testbed.Start(t, cmd))
		defer telegrafs[i].End(syscall.SIGTERM)

		db.await(`SELECT last("sockets_open") FROM "trailcount_health" WHERE "host" = '`+host+`'`, "1")
		db.await(`SELECT last("hosts") FROM "trailcount" WHERE "counter" = 'net_bytes_sent' AND "window" = '1h'`, fmt.Sprint(i+1))
		setSentBytes(t, dir, 1_000_000+5000*(i+1))
		testbed.Run(t, "/usr/bin/python3", "-c", serviceScript, port[strings.LastIndex(port, ":")+1:], fmt.Sprint(1+9*i))
	}

	const ofApps = ` WHERE "origin" = 'app' AND "window" = '1h'`
	db.await(`SELECT last("sum"), "hosts", "missing" FROM "trailcount"`+ofApps+` GROUP BY "counter"`,
		"counter:net_bytes_sent: 15000 2 0", "counter:orders: 400 2 0")
	db.await(`SELECT last("sum"), "missing" FROM "trailcount_by"`+ofApps+` GROUP BY "interface"`, "interface:eth0: 15000 0")
	// Of 1 to 100 ms and 10 to 1,000 ms together. No mean of the hosts' own percentiles gives these.
	db.await(`SELECT last("count"), "p50_ms", "p99_ms", "missing" FROM "trailcount_latency" WHERE "window" = '1m'`, "200 ~91 ~980 0")
	for _, telegraf := range telegrafs {
		assert.Empty(t, telegraf.Errors())
	}
}

func TestFeedGoesOnFromItsLastRun(t *testing.T) {
	t.Parallel()
	server := testbed.NewMemcached(t).Addr
	fleet := []string{"--servers", server, "--windows", "4s,1h", "--hostname", "a"}
	reporter := testbed.NewAgent(t, binary, fleet...)
	other := startFeed(t, append(fleet, "--sum", "disk.errors")...)
	first := startFeed(t, append(fleet, "--increase", "net.sent")...)
	other.write("disk errors=1i")
	first.write("net sent=1000i", "net sent=-1i", "net sent=1030i")
	awaitTotal(t, reporter, "net_sent", "1h", 30, 0)
	assert.Regexp(t, `(?i)refused`, run(t, "", "show", "--servers", server).stdout)
	first.stop()
	assert.Empty(t, first.Log.String(), "Telegraf would log it as an error")
	awaitTotal(t, reporter, "net_sent", "1h", 30, 1)

	// A further flag leaves it the same writer, and the host's other feed is not touched.
	second := startFeed(t, append(fleet, "--sum", "cpu.steal", "--increase", "net.sent")...)
	second.write("net sent=9000i", "net sent=9005i")
	awaitTotal(t, reporter, "net_sent", "1h", 35, 1)
	points := awaitTotal(t, reporter, "net_sent", "4s", 0, 0)
	assert.Empty(t, absences(points, "4s"))
	awaitTotal(t, reporter, "disk_errors", "1h", 1, 0)
}

func TestFeedReadsOnAndStopsWhileMemcachedHangs(t *testing.T) {
	t.Parallel()
	cache := testbed.NewMemcached(t)
	conf := testbed.WriteFile(t, t.TempDir(), "trailcount.conf", fmt.Sprintf(
		"[[inputs.trailcount]]\nservers = [%q]\nprefix = 'web'\nstate_file = '%s/state.db'", cache.Addr, t.TempDir()))
	cache.Signal(syscall.SIGSTOP)
	f := startFeed(t, "--config", conf, "--sum", "m.v", "--tags", "zone")
	const lines = 50_000 // far more than a pipe holds
	f.write(strings.Repeat("m,zone=b v=1i\n", lines))

	cache.Signal(syscall.SIGCONT)
	awaitTotal(t, testbed.NewAgent(t, binary, "--config", conf), "m_v", "1h", lines, 0)
	cache.Signal(syscall.SIGSTOP)
	defer time.AfterFunc(testbed.Patience, f.Kill).Stop()
	f.stop()
	assert.Contains(t, f.Log.String(), "not published")
}
