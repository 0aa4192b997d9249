//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/trailcount/trailcount/internal/testbed"
)

// statsdServer is a running StatsD server, ours or Telegraf's.
type statsdServer struct {
	*testbed.Process
	addr string
	// orders waits until the server has had time to count, and returns its total of the counter orders.
	orders func() int64
}

func ourStatsD(t *testing.T) statsdServer {
	addr := testbed.FreeAddr(t)
	a := testbed.NewAgent(t, binary, "--servers", testbed.NewMemcached(t, "-m", "512").Addr, "--statsd", "udp://"+addr, "--statsd-tags", "endpoint")
	for a.Gather().Health("sockets_open") != 1 {
		time.Sleep(50 * time.Millisecond)
	}
	return statsdServer{Process: a.Process, addr: addr, orders: func() int64 {
		sent := time.Now()
		for {
			time.Sleep(time.Second)
			hour := a.Gather().Where("trailcount", "counter=orders", "window=1h")
			settled := len(hour) == 1 && hour[0].Time().After(sent)
			if settled && (hour[0].Int("missing") == 0 || time.Since(sent) > 8*time.Second) {
				return hour[0].Int("sum")
			}
		}
	}}
}

// Telegraf's input gets the same socket buffer as ours, and a long queue.
const telegrafStatsD = `[agent]
  interval = "1s"
  flush_interval = "1s"
[[inputs.statsd]]
  service_address = %q
  datadog_extensions = true
  read_buffer_size = 16777216
  allowed_pending_messages = 100000
  percentiles = [50.0, 90.0, 99.0]
[[outputs.file]]
  namepass = ["orders"]`

func telegrafsStatsD(t *testing.T) statsdServer {
	addr := testbed.FreeAddr(t)
	conf := testbed.WriteFile(t, t.TempDir(), "telegraf.conf", fmt.Sprintf(telegrafStatsD, addr))
	p := testbed.Start(t, exec.Command(testbed.Tool(t, "telegraf"), "--config", conf))
	for !strings.Contains(p.Log.String(), "UDP listening") {
		time.Sleep(50 * time.Millisecond)
	}
	return statsdServer{Process: p, addr: addr, orders: func() int64 {
		for last := int64(-1); ; { // until its queue is empty
			time.Sleep(2500 * time.Millisecond)
			total := number(p.Log.String(), `(?m)^orders,.* value=(\d+)i`)
			if total == last {
				return total
			}
			last = total
		}
	}}
}

// sendPaced sends packets at a rate a second, or as fast as it can.
func sendPaced(t *testing.T, addr string, packets, rate int, packet func(i int) []byte) {
	conn, err := net.Dial("udp", addr)
	require.NoError(t, err)
	defer conn.Close() //nolint:errcheck // UDP has nothing to flush
	began := time.Now()
	for i := range packets {
		if i%50 == 0 {
			time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(rate))))
		}
		_, err := conn.Write(packet(i))
		require.NoError(t, err)
	}
}

// sendCopies is sendPaced for one packet, and returns the rate that it reached. It has
// the kernel cut each write into 50 datagrams,
// since a sender that makes a call for each is slower than either server.
func sendCopies(t *testing.T, addr string, packets, rate int, packet []byte) float64 {
	const perWrite = 50
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) {
			require.NoError(t, unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_SEGMENT, len(packet)))
		})
	}}
	conn, err := dialer.Dial("udp", addr)
	require.NoError(t, err)
	defer conn.Close() //nolint:errcheck // UDP has nothing to flush
	copies, began := bytes.Repeat(packet, perWrite), time.Now()
	for i := 0; i < packets; i += perWrite {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(rate))))
		_, err := conn.Write(copies)
		require.NoError(t, err)
	}
	return float64(packets) / time.Since(began).Seconds()
}

var statsdServers = []struct {
	name  string
	start func(*testing.T) statsdServer
}{{"trailcount", ourStatsD}, {"Telegraf", telegrafsStatsD}}

func TestStatsDValuesPerCPUSecond(t *testing.T) {
	const packets, perPacket = 50_000, 20
	var texts [100][]byte
	for i := range texts {
		for j := range perPacket / 2 {
			endpoint := (i + j) % 20
			texts[i] = fmt.Appendf(texts[i], "orders:1|c|#endpoint:/e%d,env:prod\ncheckout:%d.5|ms|#endpoint:/e%[1]d,env:prod\n", endpoint, 1+i*j)
		}
	}
	var took []time.Duration
	for _, s := range statsdServers {
		server := s.start(t)
		before := cpu(server.Process)
		sendPaced(t, server.addr, packets, 5000, func(i int) []byte { return texts[i%len(texts)] })
		require.EqualValues(t, packets*perPacket/2, server.orders(), s.name)
		took = append(took, cpu(server.Process)-before)
		say("%-10s %.2f million values per CPU-second", s.name, packets*perPacket/1e6/took[len(took)-1].Seconds())
		server.Kill()
	}
	say("%.1f × Telegraf", ratio(took[1], took[0]))
}

func TestStatsDRateWithNoDrop(t *testing.T) {
	packet := []byte("orders:1|c|#endpoint:/pay")
	for _, s := range statsdServers {
		server := s.start(t)
		var counted int64
		best, outcome := 0.0, "which is as fast as the sender goes"
		for rate := 50_000; rate <= 1_000_000; rate += 50_000 {
			reached := sendCopies(t, server.addr, 2*rate, rate, packet)
			counted += int64(2 * rate)
			if got := server.orders(); got != counted {
				require.Less(t, got, counted)
				outcome = fmt.Sprintf("and some at %.0f", reached)
				break
			}
			best = max(best, reached)
			if reached < 0.9*float64(rate) {
				break
			}
		}
		say("%-10s drops nothing at %.0f packets a second, %s", s.name, best, outcome)
		server.Kill()
	}
}

func TestStatsDWithAMillionNamesOrTagValues(t *testing.T) {
	const packets, perPacket = 50_000, 20
	for what, line := range map[string]string{
		"names":                 "junk.%[1]d:1|c\n",
		"tag values":            "junk:1|c|#endpoint:/%[1]d\n",
		"tag values of a timer": "junk:1|ms|#endpoint:/%[1]d\n",
		"of both":               "junk.%[2]d:1|c|#endpoint:/%[1]d\n",
	} {
		server := ourStatsD(t)
		sendPaced(t, server.addr, packets, 5000, func(i int) []byte {
			text := []byte("orders:1|c\n")
			for j := i * perPacket; j < (i+1)*perPacket; j++ {
				text = fmt.Appendf(text, line, j, j%900)
			}
			return text
		})
		require.EqualValues(t, packets, server.orders(), what)
		say("a million %s: %.0f MB resident at most, %.1f CPU-seconds", what, megabytes(server.Process, "VmHWM"), cpu(server.Process).Seconds())
		server.Kill()
	}
}

const telegrafFeeding = `[agent]
  flush_interval = "1s"
  metric_batch_size = 5000
  metric_buffer_limit = 100000
[[inputs.tail]]
  files = [%q]
  initial_read_offset = "beginning"
  max_undelivered_lines = 50000
  data_format = "influx"
[[outputs.execd]]
  command = ["sh", %q, %q, "feed", "--servers", %q,
             "--sum", "web.bytes", "--increase", "web.served", "--time", "web.seconds:s", "--tags", "endpoint"]`

func TestFeedBesideTheTelegrafThatFeedsIt(t *testing.T) {
	const lines = 500_000
	metrics := writeLog(t, func(w *bufio.Writer) {
		for i := range lines {
			fmt.Fprintf(w, "web,endpoint=/e%d,worker=%d bytes=100i,served=%di,seconds=0.0%d %d\n", i%20, i%8, i, i%997, 1741608000e9+int64(i))
		}
	})
	server, pidFile := testbed.NewMemcached(t).Addr, filepath.Join(t.TempDir(), "pid")
	wrapper := testbed.WriteFile(t, t.TempDir(), "feed.sh", "echo $$ > "+pidFile+`; exec "$@"`)
	conf := testbed.WriteFile(t, t.TempDir(), "telegraf.conf", fmt.Sprintf(telegrafFeeding, metrics, wrapper, binary, server))
	telegraf := testbed.Start(t, exec.Command(testbed.Tool(t, "telegraf"), "--config", conf))
	defer telegraf.End(syscall.SIGTERM)
	awaitHour(t, testbed.NewAgent(t, binary, "--servers", server), "web_bytes", 100*lines, time.Second)

	text, err := os.ReadFile(pidFile)
	require.NoError(t, err)
	pid, err := strconv.Atoi(regexp.MustCompile(`\d+`).FindString(string(text)))
	require.NoError(t, err)
	feed := &testbed.Process{Cmd: &exec.Cmd{Process: &os.Process{Pid: pid}}}
	say("%d lines: feed %.1f CPU-seconds and %.0f MB, Telegraf %.1f: %.2f ×",
		lines, cpu(feed).Seconds(), megabytes(feed, "VmHWM"), cpu(telegraf).Seconds(), ratio(cpu(feed), cpu(telegraf)))
}
