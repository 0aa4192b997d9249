package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

func TestCheckSaysWhatALogHasAndLacks(t *testing.T) {
	t.Parallel()
	const (
		plain = `192.0.2.7 - - [10/Mar/2025:12:00:00 +0000] "GET /users/42?token=secret HTTP/1.1" 200 512 "-" "curl"` + "\n"
		w3c   = "2025-03-10 12:00:00 192.0.2.7 GET /a 200 512 31\n"
	)
	timed := strings.Replace(plain, "\n", " rt=0.250\n", 1)
	for name, c := range map[string]struct {
		log, flags string
		// late is how long after its stamp the last line was written.
		late           time.Duration
		warnings, want string
	}{
		"plain": {plain, "", 0, "0", `as combined; the last has time 2025-03-10T12:00:00Z, status 200, 512 bytes, client 192.0.2.7, method GET, path /users/42\n` +
			`note .*no duration.*rt=\$request_time`},
		"no latency wanted": {plain, "--latency=false", 0, "0", `path /users/42\nok`},
		"tags and tops":     {timed, "--tags route,code --top agent,referer", 0, "0", `duration 250ms, .*code 200, route /users/{id}, agent curl, referer unknown\nok`},
		"excluded":          {plain, "--exclude /users/", 0, "0", `and is excluded`},
		"far header":        {"#Fields: date time c-ip cs-method cs-uri-stem sc-status sc-bytes time-taken\n" + strings.Repeat(w3c, 50_000), "", 0, "0", `100 of its last 100 lines as w3c.*duration 31ms`},
		"no vhost":          {plain, "--tags vhost", 0, "1", `warn .*vhost, so it will always be "unknown".*\$host`},
		"a vhost once":      {"shop.example.com:80 " + plain + plain, "--tags vhost", 0, "0", `vhost unknown`},
		"idle routes":       {plain, "--route /users/{id}", 0, "1", `warn .*add "route" to tags`},
		"ranked routes":     {plain, "--route /users/{name} --top route", 0, "0", `route /users/{name}`},
		"no size":           {"1741608000,200\n", "--log-format $msec,$status", 0, "1", `status 200, no size\nwarn .*no size`},
		"odd windows":       {timed, "--windows 15s,1m,330s --top path", 0, "2", `window 330s has no latency.*\nwarn .*window 15s has no top items, since it is no multiple of 10s; window 330s`},
		"buffered":          {plain, "", 12 * time.Second, "1", `warn .*12 s after its time.*delay = "14s"`},
		"delay is set":      {plain, "--delay 14s", 12 * time.Second, "0", `rt=.*\nok`},
		"copied":            {plain, "", 30 * time.Hour, "0", `rt=.*\nok`},
	} {
		log := testbed.WriteFile(t, t.TempDir(), "access.log", c.log)
		require.NoError(t, os.Chtimes(log, time.Time{}, time.Unix(1741608000, 0).Add(c.late)))
		got := run(t, "", append([]string{"check", "--prefix", "web", "--log", log}, strings.Fields(c.flags)...)...)
		assert.Contains(t, got.stdout, "failures: 0, warnings: "+c.warnings, name)
		assert.Regexp(t, c.want, got.stdout, name)
		assert.NotContains(t, got.stdout, "secret", name)
	}
}
