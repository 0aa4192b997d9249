package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// billedHost is a log, and the Telegraf that sends its periods to a database and to a file.
type billedHost struct {
	*site
	db       influxDB
	name     string
	args     []string
	telegraf *testbed.Process
}

func (h *billedHost) path(suffix string) string { return filepath.Join(h.dir, h.name+suffix) }

// start has the database flushed at an interval, and never for being full.
func (h *billedHost) start(flush string, more ...string) {
	wrapper := testbed.WriteFile(h.t, h.dir, h.name+".sh", "echo $$ > "+h.path(".pid")+"; exec \"$@\"")
	command, err := json.Marshal(slices.Concat([]string{"sh", wrapper, binary, "--hostname", h.name, "--log", h.log(h.name), "--state-file", h.state(h.name)}, h.args, more))
	require.NoError(h.t, err)
	_ = os.Remove(h.path(".health")) // there is none at first
	h.telegraf = testbed.Start(h.t, exec.Command(testbed.Tool(h.t, "telegraf"), "--config", testbed.WriteFile(h.t, h.dir, h.name+".conf", fmt.Sprintf(`
		[agent]
		  interval = "1s"
		  flush_interval = "1s"
		  metric_batch_size = 100000
		  metric_buffer_limit = 100000
		[[inputs.execd]]
		  command = %s
		  signal = "STDIN"
		  restart_delay = "1s"
		[[outputs.influxdb]]
		  namepass = ["trailcount_period*"]
		  flush_interval = %q
		  timeout = "1m"
		  urls = [%q]
		[[outputs.file]]
		  namepass = ["trailcount_period*"]
		  files = [%q]
		[[outputs.file]]
		  namepass = ["trailcount_health"]
		  files = [%q]`, command, flush, h.db.url, h.path(".points"), h.path(".health")))))
	testbed.Eventually(h.t, func() error {
		text, _ := os.ReadFile(h.path(".health"))
		return expect(regexp.MustCompile(`files_open=[1-9]`).Match(text), "%s has not opened its log", h.name)
	})
}

func (h *billedHost) killAgent() {
	text, err := os.ReadFile(h.path(".pid"))
	require.NoError(h.t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(h.t, err)
	require.NoError(h.t, syscall.Kill(pid, syscall.SIGKILL))
}

func (h *billedHost) rotate() {
	rules := testbed.WriteFile(h.t, h.dir, h.name+".rotate", h.log(h.name)+" {\nrotate 20\ncreate\ncompress\ndelaycompress\n}\n")
	testbed.Run(h.t, "logrotate", "-f", "-s", h.path(".rotated"), rules)
}

func (h *billedHost) emitted() string {
	text, _ := os.ReadFile(h.path(".points")) // there is none at first
	return string(text)
}

func (h *billedHost) hasEmitted(period time.Time) bool {
	return strings.Contains(h.emitted(), fmt.Sprintf(" %d\n", period.UnixNano()))
}

// rows returns a result's rows as "tags time values".
func (db influxDB) rows(q string) (rows []string) {
	request, err := http.NewRequest(http.MethodGet, db.url+"/query?"+url.Values{"db": {"telegraf"}, "q": {q}, "epoch": {"s"}}.Encode(), nil)
	require.NoError(db.t, err)
	request.Header.Set("Accept", "application/csv")
	response, err := http.DefaultClient.Do(request)
	require.NoError(db.t, err)
	defer response.Body.Close() //nolint:errcheck // it was only read
	records, err := csv.NewReader(response.Body).ReadAll()
	require.NoError(db.t, err, q)
	for _, record := range records[min(1, len(records)):] {
		rows = append(rows, strings.Join(record[1:], " "))
	}
	return rows
}

// periodsByKey keeps the last of each point, as the manual says to. It returns how many were repeats.
func periodsByKey(t *testing.T, text string, final time.Time) (periods map[string]map[string]any, repeats int) {
	periods = map[string]map[string]any{}
	for _, p := range testbed.ParsePoints(t, text) {
		key, fields := fmt.Sprint(p.Name(), p.Tags(), p.Time().Unix()), p.Fields()
		if !p.Time().Before(final) { // a host counts until it stops, and a replay until the last line
			delete(fields, "seconds")
			if p.Int("sum") == 0 {
				continue
			}
		}
		if earlier, ok := periods[key]; ok {
			require.Equal(t, earlier, fields, "a repeat differs: %s", key)
			repeats++
		}
		periods[key] = fields
	}
	return periods, repeats
}

func TestBillEqualsTheLogsToTheByte(t *testing.T) {
	s := newSite(t)
	db, down := newInfluxDB(t), testbed.FreeAddr(t)
	var hosts []*billedHost
	for _, name := range []string{"web-1", "web-2", "web-3"} {
		hosts = append(hosts, &billedHost{site: s, db: db, name: name,
			args: []string{"--servers", down, "--prefix", "web", "--tags", "vhost", "--period", "1m", "--delay", "5s"}})
	}
	crashing, unflushed, stopped := hosts[0], hosts[1], hosts[2]
	serveUntil := func(done func() bool) {
		for deadline := time.Now().Add(time.Minute + testbed.Patience); !done(); time.Sleep(100 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "gave up waiting")
			s.serve(crashing.name, unflushed.name, stopped.name)
		}
	}
	serveFor := func(length time.Duration) {
		end := time.Now().Add(length)
		serveUntil(func() bool { return time.Now().After(end) })
	}

	// A first start reads back over its longest window, so two hosts have a midnight.
	zone, err := time.LoadLocation("Europe/Stockholm")
	require.NoError(t, err)
	midnight := func(at time.Time) time.Time {
		year, month, day := at.In(zone).Date()
		return time.Date(year, month, day, 0, 0, 0, 0, zone)
	}
	for at := time.Now().Add(-24*time.Hour + 2*time.Minute).Truncate(time.Minute); time.Since(at) > time.Minute; at = at.Add(5 * time.Minute) {
		s.append(crashing.name, at.Add(-time.Second), at)
		s.append(unflushed.name, at.Add(-time.Second), at)
	}
	s.append(stopped.name)
	stopped.start("1s", "--windows", "10s")
	crashing.start("1s", "--windows", "24h", "--retire-on-stop")
	unflushed.start("24h", "--windows", "24h")
	serveFor(2 * time.Second)

	stopped.telegraf.End(syscall.SIGTERM)
	stoppedAt := time.Now()
	live := stoppedAt.Truncate(time.Minute)
	for range 3 {
		for _, h := range hosts {
			h.rotate()
		}
		serveFor(time.Second)
	}
	crashing.killAgent()
	crashing.rotate()

	// A period ends while one agent is stopped, and one Telegraf dies with it in its buffer.
	serveUntil(func() bool { return unflushed.hasEmitted(live) && crashing.hasEmitted(live) })
	unflushed.telegraf.Kill()
	require.Empty(t, db.rows(`SELECT * FROM "trailcount_period" WHERE "host" = 'web-2'`))
	crashing.killAgent()
	unflushed.start("1s", "--windows", "24h", "--retire-on-stop")
	serveUntil(func() bool { return time.Since(stoppedAt) > 15*time.Second })
	stopped.start("1s", "--windows", "10s", "--retire-on-stop")
	serveFor(2 * time.Second)
	final := time.Now().Truncate(time.Minute)
	s.serve(crashing.name, unflushed.name, stopped.name)
	db.await(fmt.Sprintf(`SELECT count("sum") FROM "trailcount_period" WHERE time = %d`, live.UnixNano()), "6")
	for _, h := range hosts {
		h.telegraf.End(syscall.SIGTERM)
	}

	type day struct {
		vhost string
		start int64
	}
	served := map[day]int64{}
	for _, e := range s.events {
		if e.Size > 0 {
			served[day{e.Host, midnight(e.Time).Unix()}] += e.Size
		}
	}
	var want []string
	for d, size := range served {
		want = append(want, fmt.Sprintf("vhost=%s %d %d", d.vhost, d.start, size))
	}
	month := strings.NewReplacer("2026-03-01", time.Now().AddDate(0, 0, -3).Format(time.DateOnly), "2026-04-01", time.Now().AddDate(0, 0, 3).Format(time.DateOnly))
	queries := examples(t, "sql", "docs/billing.md")
	bill := month.Replace(queries[0])
	require.ElementsMatch(t, want, db.rows(bill))
	coverage := db.rows(month.Replace(queries[1]))
	require.Len(t, coverage, len(hosts))
	assert.Regexp(t, `^host=web-1 \d+ 86\d\d\d 0$`, coverage[0])
	assert.Regexp(t, `^host=web-3 \d+ \d+ 0$`, coverage[2])

	for _, h := range hosts[:2] { // the third began to count before its first line
		logs, err := filepath.Glob(s.log(h.name) + "*")
		require.NoError(t, err)
		replayed, _ := periodsByKey(t, run(t, "", append([]string{"replay", "--prefix", "web", "--tags", "vhost", "--period", "1m", "--hostname", h.name}, logs...)...).stdout, final)
		emitted, repeats := periodsByKey(t, h.emitted(), final)
		require.Positive(t, repeats, h.name)
		require.Len(t, emitted, len(replayed), h.name)
		for key, fields := range replayed {
			require.Equal(t, fields, emitted[key], key)
		}
	}

	// The manual's backfill mends a hole, and changes nothing else.
	db.query(`DELETE WHERE "host" = 'web-2' AND time > now() - 12h AND time < now() - 6h`)
	require.NotSubset(t, db.rows(bill), want)
	backfill := strings.NewReplacer("trailcount ", binary+" ", "1h", "1m", "3600i", "60i", "/var/log/nginx/access.log", s.log(unflushed.name),
		"http://localhost:8086", db.url).Replace(examples(t, "sh", "docs/billing.md")[0])
	testbed.Run(t, "sh", "-ec", "export no_proxy=127.0.0.1; cd "+s.dir+"\n"+backfill)
	require.ElementsMatch(t, want, db.rows(bill))
}
