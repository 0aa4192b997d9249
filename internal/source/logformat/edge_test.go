package logformat

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/source/proxies"
)

const (
	request     = ` "GET /a HTTP/1.1" 200 15`
	fromProxy   = `10.0.0.3 - - ` + stamp + request
	quotedAgent = ` "-" "Bot/2"`
	haproxyCLF  = ` "" "" 4000 120 "www" "app" "web-1" 1 0 2 30 %s ---- 1 1 0 0 0 0 0 "" ""`
	s3Line      = `0123abcd assets ` + stamp + ` 192.0.2.5 - 3E57 REST.GET.OBJECT a "GET /a HTTP/1.1" %s 15 99 %d 11 "-" "Bot/2" -`
)

// albWith returns a line with a target, its three processing times and its status. It began a minute before its stamp.
func albWith(target, times string, status int) string {
	return fmt.Sprintf(`h2 2025-03-10T12:00:00.500000Z app/lb/1 192.0.2.5:4000 %s %s %d - 7 15 "GET https://shop:443/a HTTP/2.0" `+
		`"Bot/2" AES TLSv1.3 - "-" "shop" "-" 0 2025-03-10T11:59:00.250000Z "forward" "-" "-" "-" "-" "-" "-"`, target, times, status)
}

// Each format has LIST where its forwarded list is, and 10.0.0.3 for its peer.
var forwardedLists = []struct{ format, line string }{
	{"", fromProxy + quotedAgent + ` "LIST"`},
	{"", fromProxy + quotedAgent + ` "LIST" rt=0.012`},
	{"", fromProxy + quotedAgent + ` rt=0.012 "LIST"`},
	{"", "shop:443 " + fromProxy + quotedAgent + ` "LIST" 0.012 "10.9.9.9:80"`},
	{"", fromProxy + quotedAgent + ` "shop" xff="LIST" rt=0.012`},
	{"", fromProxy + ` xff=LIST rt=0.012`},
	{"", `LIST - - ` + stamp + request},
	{"", `"LIST" - - ` + stamp + request},
	{"", fromProxy + fmt.Sprintf(haproxyCLF, "33") + ` "shop" "LIST" `},
	{"", `10.0.0.3:4000 [10/Mar/2025:12:00:00.120] www app/web-1 1/0/2/30/33 200 15 - - ---- 1/1/0/0/0 0/0 {shop|LIST} {} "GET /a HTTP/1.1"`},
	{"", `[2025-03-10T12:00:00.310Z] "GET /a HTTP/1.1" 200 - 7 15 33 30 "LIST" "Bot/2" "id" "shop" "10.0.0.1:80"`},
	{"", `[2025-03-10T12:00:00.310Z] "GET /a HTTP/2" 200 - via_upstream - "-" 7 15 33 - "LIST" "Bot/2" "id" "shop" "10.0.0.1:80" in - 10.0.0.2:80 10.0.0.3:4000 - default`},
	{"", `{"ts":1741608000.5,"request":{"remote_ip":"10.0.0.3","uri":"/a","headers":{"X-Forwarded-For":["198.51.100.66","LIST"]}},"size":15,"status":200}`},
	{"", `{"time":1741608000,"remote_addr":"10.0.0.3","http_x_forwarded_for":"LIST","size":15,"status":200}`},
	{"", `{"time":1741608000,"ClientHost":"LIST","DownstreamContentSize":15,"DownstreamStatus":200}`},
	{"", `{"time":1741608000,"ClientHost":"10.0.0.3","request_X-Forwarded-For":"LIST","DownstreamContentSize":15,"DownstreamStatus":200}`},
	{"", `{"start_time":"2025-03-10T12:00:00Z","downstream_remote_address":"10.0.0.3:4000","x-forwarded-for":"LIST","bytes_sent":15,"response_code":200}`},
	{"", `{"time":1741608000,"req":{"method":"GET","remoteAddress":"::ffff:10.0.0.3","headers":{"x-forwarded-for":"LIST"}},"res":{"statusCode":200}}`},
	{"", `{"time":1741608000,"attributes":{"network.peer.address":"10.0.0.3","http.request.header.x-forwarded-for":["LIST"],"http.method":"GET","http.status_code":200}}`},
	{"", `ts=2025-03-10T12:00:00Z remote_addr=10.0.0.3 xff="LIST" status=200 bytes=15`},
	{"", "time:" + stamp + "\thost:10.0.0.3\tforwardedfor:LIST\tstatus:200\tsize:15"},
	{"json client=c forwarded=hops", `{"time":1741608000,"c":"10.0.0.3","hops":"LIST","size":15}`},
	{"", "#Fields: date time c-ip x-forwarded-for sc-status\n2025-03-10\t12:00:00\t10.0.0.3\tLIST\t200"},
	{`$remote_addr $http_x_forwarded_for [$time_local] $status`, `10.0.0.3 LIST ` + stamp + ` 200`},
	{`[$time_local] $status $proxy_add_x_forwarded_for`, stamp + ` 200 LIST, 10.0.0.3`},
	{`%h %t %>s "%{X-Forwarded-For}i"`, `10.0.0.3 ` + stamp + ` 200 "LIST"`},
	{`%{X-Forwarded-For}i %l %u %t %>s`, `LIST - - ` + stamp + ` 200`},
	{`%a %t %s &quot;%{X-Forwarded-For}i&quot;`, `10.0.0.3 ` + stamp + ` 200 "LIST"`},
	{`%(h)s %({X-Forwarded-For}i)s %(t)s %(s)s`, `10.0.0.3 LIST ` + stamp + ` 200`},
	{`%(h)s %(t)s %(s)s %({HTTP_X_FORWARDED_FOR}e)s`, ` ` + stamp + ` 200 LIST`},
	{`%ci:%cp [%trg] %ST %{+Q}[req.fhdr(X-Forwarded-For)]`, `10.0.0.3:4000 ` + stamp + ` 200 "LIST"`},
	{`%ci [%trg] %ST %[capture.req.hdr(0)]`, `10.0.0.3 ` + stamp + ` 200 LIST`},
	{`%START_TIME% %RESPONSE_CODE% %DOWNSTREAM_REMOTE_ADDRESS% %REQUEST_HEADER(X-FORWARDED-FOR)%`, `2025-03-10T12:00:00Z 200 10.0.0.3:4000 LIST`},
}

func behindProxies(t testing.TB) Need {
	trusted, err := proxies.New([]string{"10.0.0.0/8", "fd00::/8"})
	require.NoError(t, err)
	return Need{Client: true, Proxies: trusted}
}

func TestEveryFormatsForwardedListIsWalked(t *testing.T) {
	for _, c := range forwardedLists {
		for list, want := range map[string]string{
			"192.0.2.5":                           "192.0.2.5",
			"203.0.113.9, 192.0.2.5, 10.0.0.2":    "192.0.2.5",
			"203.0.113.9,192.0.2.5:4000,10.0.0.2": "192.0.2.5",
			"junk, ::ffff:192.0.2.5":              "192.0.2.5",
			"2001:db8::5, fd00::1":                "2001:db8::5",
			"[2001:db8::5]:4000, [fd00::1]:80":    "2001:db8::5",
			"10.0.0.9, 10.0.0.2":                  "10.0.0.9",
		} {
			line := strings.Replace(c.line, "LIST", list, 1)
			if strings.Contains(line, "198.51.100.66") && want == "10.0.0.9" {
				want = "198.51.100.66" // the first of two headers
			}
			_, e := readLast(t, newParser(t, c.format, behindProxies(t)), line)
			assert.Equal(t, want, string(e.Client), line)
		}
	}
}

func TestAListIsNotBelievedOfAStrangerOrWithNoProxies(t *testing.T) {
	for _, c := range forwardedLists {
		line := strings.Replace(c.line, "LIST", "203.0.113.9, 192.0.2.5", 1)
		if !strings.Contains(c.line, "10.0.0.3") || strings.Contains(c.format, "$proxy_add") {
			continue
		}
		_, e := readLast(t, newParser(t, c.format, behindProxies(t)), strings.Replace(line, "10.0.0.3", "198.51.100.7", 1))
		assert.Equal(t, "198.51.100.7", string(e.Client), line)

		p := newParser(t, c.format, Need{Client: true})
		_, e = readLast(t, p, line)
		assert.Equal(t, "10.0.0.3", string(e.Client), line)
		assert.Contains(t, p.format.ProxyAdvice(p.Findings(), "10.0.0.3"), "trusted_proxies", line)
		assert.Empty(t, p.format.ProxyAdvice(p.Findings(), "192.0.2.5"))
	}
}

func TestWhatIsNoForwardedList(t *testing.T) {
	for _, line := range []string{
		fromProxy + quotedAgent + ` "-"`,
		fromProxy + ` "-" "192.0.2.5"`,
		fromProxy + ` "-" "x\" \"192.0.2.5"`,
		fromProxy + ` "-" "x xff=192.0.2.5"`,
		fromProxy + quotedAgent + ` "shop.example.com"`,
		fromProxy + ` "-" "-" 7 "web@docker" "http://192.0.2.5" 33ms`,
		fromProxy + fmt.Sprintf(haproxyCLF, "33") + ` "192.0.2.5" "192.0.2.6"`,
	} {
		p := newParser(t, "", behindProxies(t))
		_, e := readLast(t, p, line)
		assert.Equal(t, "10.0.0.3", string(e.Client), line)
		assert.Zero(t, p.Findings(), line)
	}
}

// Each line is stamped at noon, and its request took 90 s. It ended so many seconds after noon.
var endings = []struct {
	format, line string
	after        int64
}{
	{`%h %t "%r" %>s %b %D`, `::1 ` + stamp + request + ` 90000000`, 90},
	{`%h %t "%r" %>s %b "%{User-Agent}i" %D`, `::1 ` + stamp + request + ` "Bot 2" 90000000`, 90},
	{`%h %{ms}T %{begin:%F %T%z}t %>s`, `::1 90000 2025-03-10 12:00:00+0000 200`, 90},
	{`%h %{end:%F %T%z}t %>s %D`, `::1 2025-03-10 12:00:00+0000 200 90000000`, 0},
	{`%h %{msec}t %>s %D`, `::1 1741608000900 200 90200000`, 91},
	{"", fromProxy + quotedAgent + ` rt=90000000us`, 90},
	{"", fromProxy + quotedAgent + ` rt=90.000`, 0},
	{"", fromProxy + quotedAgent + ` 90000ms`, 0},
	{"", fromProxy + ` "-" "-" 7 "web@docker" "http://10.0.0.1" 90000ms`, 90},
	{"", fromProxy + ` "-" "-" 7 - - 90000ms`, 90},
	{"", fromProxy + fmt.Sprintf(haproxyCLF, "90000"), 90},
	{"", `::1:4000 [10/Mar/2025:12:00:00.900] www app/web-1 1/0/2/30/90200 101 15 - - ---- 1/1/0/0/0 0/0 "GET /a HTTP/1.1"`, 91},
	{`%ci [%t] %Tq/%Tt %ST`, `::1 [10/Mar/2025:12:00:00.000] 5000/95000 200`, 95},
	{`%ci [%t] %Ti/%Ta %ST`, `::1 [10/Mar/2025:12:00:00.000] 5000/90000 200`, 95},
	{`%ci [%trg] %Tq/%Tt %ST`, `::1 ` + stamp + ` 5000/95000 200`, 90},
	{`%ci %[date,utime(%Y%m%d%H%M%S)] %Ta %ST`, `::1 20250310120000 90000 200`, 0},
	{"", `[2025-03-10T12:00:00.000Z] "GET /a HTTP/1.1" 200 - 7 15 90000 30 "-" "Bot/2" "id" "shop" "10.0.0.1:80"`, 90},
	{`%START_TIME(%s.%3f)% %RESPONSE_CODE% %DURATION%`, `1741608000.999 200 90001`, 91},
	{`%EMIT_TIME% %RESPONSE_CODE% %DURATION%`, `2025-03-10T12:00:00.000Z 200 90000`, 0},
	{"", `{"start_time":"2025-03-10T12:00:00Z","response_code":200,"bytes_sent":15,"duration":90000}`, 90},
	{"", `{"@timestamp":"2025-03-10T12:00:00Z","response_code":200,"response_flags":"-","bytes_sent":15,"duration":90000}`, 90},
	{"", `{"StartUTC":"2025-03-10T12:00:00Z","DownstreamStatus":200,"DownstreamContentSize":15,"Duration":90000000000}`, 90},
	{"", `{"StartUTC":"2025-03-10T11:58:30Z","time":"2025-03-10T12:00:00Z","DownstreamStatus":200,"DownstreamContentSize":15,"Duration":90000000000}`, 0},
	{"", `{"ts":1741608000.1,"request":{"uri":"/a"},"duration":90.01,"size":15,"status":200}`, 0},
	{"json start=at duration=took:s", `{"at":1741608000,"took":90,"size":15}`, 90},
	{"", "time:" + stamp + "\tstatus:200\tsize:15\treqtime_microsec:90000000", 90},
	{"", "time:" + stamp + "\tstatus:200\tsize:15\treqtime:90.000", 0},
	{"", fmt.Sprintf(s3Line, "200 -", 90000), 90},
	{"", `2025-03-10T12:00:00.1Z lb 192.0.2.1:4000 10.0.0.1:80 0.001 90.000 0.001 200 200 0 15 "GET http://shop:80/ HTTP/1.1" "-" - -`, 90},
	{"", albWith("10.0.0.1:80", "0.001 90.000 0.001", 200), 0},
	{`[$time_local] $status $request_time`, stamp + ` 200 90.000`, 0},
	{`%(t)s %(s)s %(M)s`, stamp + ` 200 90000`, 0},
	{`pattern="%t %s %{ms}T"`, stamp + ` 200 90000`, 0},
	{`pattern="%{begin:yyyy-MM-dd'T'HH:mm:ss.SSSXXX}t %s %{ms}T"`, `2025-03-10T13:00:00.000+01:00 200 90000`, 90},
}

func TestARequestCountsWhenItEnded(t *testing.T) {
	inZone(t, time.UTC)
	for _, c := range endings {
		for _, need := range []Need{{}, {Duration: true}, {Duration: true, Client: true, Agent: true}} {
			_, e := readLast(t, newParser(t, c.format, need), c.line)
			assert.Equal(t, c.after, e.Second-noon, "%s with %+v", c.line, need)
			if need.Duration {
				assert.InDelta(t, 90e9, e.Nanos, 3e8, c.line)
			}
		}
	}
}

// Each line is a request that ended at noon, and want is as in examples. Advice has a part of what is said of it.
var edges = []struct{ format, line, want, advice string }{
	// Values that are not what they seem.
	{"", `::1:4000 [10/Mar/2025:12:00:00.120] www app/web-1 1/0/2/30/+33 200 +512 - - ---- 1/1/0/0/0 0/0 "GET /a HTTP/1.1"`, "200 sizeless untimed GET /a from=::1", "logasap"},
	{"", `::1 - - ` + stamp + ` "GET /a HTTP/1.1" 503 +114` + fmt.Sprintf(haproxyCLF, "+6"), "503 sizeless untimed GET /a from=::1", "logasap"},
	{`%ci [%trg] %ST %B %Ta`, `::1 ` + stamp + ` 200 +15 +6`, "200 sizeless untimed   from=::1", "logasap"},
	{`%ci [%trg] %Tq/%Tt %ST`, `::1 ` + stamp + ` 2/+6 200`, "200 sizeless untimed   from=::1", ""},
	{"", `::1 - - ` + stamp + ` "GET /a HTTP/1.1" -1 0` + fmt.Sprintf(haproxyCLF, "41"), "0 0 41ms GET /a from=::1", ""},
	{`%ci [%trg] %Tq/%Tw/%Tc/%Tr/%Tt %ST %B`, `::1 ` + stamp + ` 1200/0/0/5/1205 200 15`, "200 15 5ms   from=::1", ""},
	{`%ci [%trg] %Tq/%TR/%Tt %ST %B`, `::1 ` + stamp + ` 1200/2/1205 200 15`, "200 15 7ms   from=::1", ""},
	{`%ci [%trg] %ST %B %Th/%Ti/%Tt`, `::1 ` + stamp + ` 200 15 100/1100/1205`, "200 15 5ms   from=::1", ""},
	{`%ci [%trg] %Tq/%Tt %ST %B`, `::1 ` + stamp + ` -1/5000 408 15`, "408 15 -1ns   from=::1", ""},
	{`%ci [%trg] %Tt %ST %B`, `::1 ` + stamp + ` 1205 200 15`, "200 15 untimed   from=::1", "log %Ta"},
	{`%t %>s %b %T`, stamp + ` 200 15 0`, "200 15 0s  ", "%T is whole seconds"},
	{`%t %>s %b %T/%D`, stamp + ` 200 15 0/12000`, "200 15 12ms  ", ""},
	{"", albWith("10.0.0.1:80", "0.001 -1 -1", 504), "504 15 1m0.25s GET /a host=shop:443 from=192.0.2.5 agent=Bot/2", ""},
	{"", albWith("-", "-1 -1 -1", 503), "503 15 -1ns GET /a host=shop:443 from=192.0.2.5 agent=Bot/2", ""},
	{"", `{"ts":1741608000.5,"request":{"uri":"/a"},"duration":12,"size":15,"status":200}`, "200 15 untimed  /a", "duration=duration:ms"},
	{"json duration=duration:ms", `{"ts":1741608000.5,"request":{"uri":"/a"},"duration":12,"size":15,"status":200}`, "200 15 12ms  /a", ""},
	{"", fmt.Sprintf(s3Line, "404 NoSuchKey", 12), "404 15 12ms GET /a host=assets from=192.0.2.5 agent=Bot/2 referer=-", ""},
	{"", `[2025-03-10T12:00:00.310Z] "GET /a HTTP/1.1" 0 DC 7 0 33 - "-" "-" "id" "shop" "-"`, "0 0 33ms GET /a host=shop agent=-", ""},
	{"", `{"start_time":"2025-03-10T12:00:00Z","method":"GET","response_code":0,"response_flags":"DC","bytes_sent":0}`, "0 0 untimed GET ", ""},
	{`%START_TIME% %REQUEST_HEADER(:METHOD)% %PATH(NQ:ORIG_OR_PATH)% %REQ(X-ENVOY-ORIGINAL-HOST?:AUTHORITY):9% %RESPONSE_CODE% %COMMON_DURATION(DS_RX_BEG:DS_TX_END:us)%`,
		`2025-03-10T12:00:00Z GET /a shop 200 12000`, "200 sizeless 12ms GET /a host=shop", ""},
	{`$host $remote_addr - $remote_user [$time_local] $status`, ` ::1 - - ` + stamp + ` 200`, "200 sizeless untimed   from=::1", ""},
	{`$host $remote_addr - $remote_user [$time_local] $status`, ` shop ::1 - - ` + stamp + ` 200`, "200 sizeless untimed   host=shop from=::1", ""},
	{`$host $request_method $uri $status $msec`, ` shop GET /a 200 1741608000`, "200 sizeless untimed GET /a host=shop", ""},
	{"json", `{"start_time":"2025-03-10T12:00:00Z","upstream_cluster":"shop","bytes_sent":15}`, "0 15 untimed  ", ""},
	{`$host [$time_local] $status`, ` ` + stamp + ` 200`, "200 sizeless untimed  ", ""},
	{`$remote_addr $host [$time_local] $status`, `::1  ` + stamp + ` 200`, "200 sizeless untimed   from=::1", ""},
	{"", `[::FFFF:192.0.2.5]:4000 - - ` + stamp + request, "200 15 untimed GET /a from=192.0.2.5", ""},
	{`%ci:%cp [%trg] %ST`, `::ffff:192.0.2.5:4000 ` + stamp + ` 200`, "200 sizeless untimed   from=192.0.2.5", ""},

	// gunicorn and Tomcat.
	{`access_log_format = '%(h)s %(l)s %(u)s %(t)s "%(r)s" %(s)s %(b)s "%(f)s" "%(a)s" %(D)s'`, fromProxy + quotedAgent + ` 12000`, "200 15 12ms GET /a from=10.0.0.3 agent=Bot/2 referer=-", ""},
	{`%(p)s %(t)s %({Host}i)s %(m)s %(U)s?%(q)s %(H)s %(s)s %(B)d %(M)sms 100%%`, `<7> ` + stamp + ` shop GET /a?b HTTP/1.1 200 15 12ms 100%`, "200 15 12ms GET /a host=shop", ""},
	{`%(t)s %(s)s %(T)s`, stamp + ` 200 0`, "200 sizeless 0s  ", "%(T)s is whole seconds"},
	{"", fromProxy + ` rt=0.012000`, "200 15 12ms GET /a from=10.0.0.3", ""},
	{`%h %l %u %t &quot;%r&quot; %s %b &quot;%{User-Agent}i&quot;`, fromProxy + ` "Bot/2"`, "200 15 untimed GET /a from=10.0.0.3 agent=Bot/2", ""},
	{"<Valve className=\"org.apache.catalina.valves.AccessLogValve\"\n  pattern=\"%h %l %u %t &quot;%r&quot; %s %b %T\" suffix=\".txt\" />", fromProxy + ` 0.012`, "200 15 12ms GET /a from=10.0.0.3", ""},
	{`pattern="combined"`, fromProxy + quotedAgent, "200 15 untimed GET /a from=10.0.0.3 agent=Bot/2 referer=-", ""},
	{`%h %l %u %t &quot;%r&quot; %s %b %D`, fromProxy + ` 12`, "200 15 untimed GET /a from=10.0.0.3", "%{ms}T or %{us}T"},

	// Fields with labels.
	{"", `ts=2025-03-10T12:00:00Z msg="a \"b\" status=500" method=GET uri=/a?b status_code=200 size=15 took=1.5ms remote_addr=[::1]:4000 cached`, "200 15 1.5ms GET /a from=::1", ""},
	{"", `time=10/Mar/2025:13:00:00 +0100 method=GET path=/a code=200 duration_ms=12`, "200 sizeless 12ms GET /a", ""},
	{"", `2025-03-10T12:00:00.1+00:00 heroku[router]: at=error code=H12 method=GET path="/a" host=shop fwd="192.0.2.5" connect=1ms service=12ms status=503 bytes=0`, "503 0 12ms GET /a host=shop from=192.0.2.5", ""},
	{"", `2025/03/10 12:00:00 INFO served method=GET path=/a status=200 duration=12µs`, "200 sizeless 12µs GET /a", ""},
	{"", `time=1741608000 method=GET path=/a controller=Shop status=200 duration=12.5`, "200 sizeless 12.5ms GET /a", ""},
	{"", `ts=1741608000 method=GET path=/a status=200 duration=12.5`, "200 sizeless untimed GET /a", "unit cannot be told"},
	{"logfmt time=at status=rc size=out duration=d:us", `at=1741608000 rc=200 out=15 d=12000`, "200 15 12ms  ", ""},
	{"", "host:192.0.2.5\ttime:" + stamp + "\tmethod:GET\turi:/a?b\tstatus:200\tsize:-\treferer:-\tua:Bot 2\tapptime:0.001\trequest_time:0.012", "200 0 12ms GET /a from=192.0.2.5 agent=Bot 2 referer=-", ""},
	{"", "time:2025-03-10T12:00:00Z\tremote_addr:192.0.2.5\thost:shop\treq:GET /a HTTP/1.1\tstatus:200\tbytes_sent:15", "200 15 untimed GET /a host=shop from=192.0.2.5", ""},
	{"ltsv size=out", "time:1741608000\tout:15", "0 15 untimed  ", ""},
	{"", `{"level":30,"time":1741608000123,"hostname":"pod","req":{"method":"GET","url":"/a","headers":{"host":"shop","user-agent":"Bot/2"}},"res":{"statusCode":200,"headers":{"content-length":"15"}},"responseTime":12}`, "200 15 12ms GET /a host=shop agent=Bot/2", ""},
	{"", `{"time":1741608000123,"req":{"method":"HEAD","url":"/a"},"res":{"statusCode":200,"headers":{"content-length":"15"}}}`, "200 0 untimed HEAD /a", ""},
	{"", `{"level":30,"time":1741608000123,"reqId":"req-1","res":{"statusCode":200},"responseTime":1.5,"msg":"request completed"}`, "200 sizeless 1.5ms  ", ""},
	{"", `{"timestamp":"2025-03-10T12:00:00Z","http.request.method":"GET","url.path":"/a","http.response.status_code":200,"http.response.body.size":15,"client.address":"192.0.2.5","server.address":"shop","http.server.request.duration":0.012}`, "200 15 12ms GET /a host=shop from=192.0.2.5", ""},
	{"", `{"timeUnixNano":"1741608000123456789","Attributes":{"http.method":"GET","http.target":"/a?b","http.status_code":200,"http.response_content_length":15,"net.peer.ip":"192.0.2.5","http.user_agent":"Bot/2","http.server.duration":12}}`, "200 15 12ms GET /a from=192.0.2.5 agent=Bot/2", ""},
	{"", `{"time":1741608000,"http":{"request":{"method":"GET"},"response":{"status_code":200,"body":{"size":15}}},"url":{"full":"https://shop/a?b"},"client":{"address":"192.0.2.5"}}`, "200 15 untimed GET /a host=shop from=192.0.2.5", ""},
	{"", `time=1741608000 http_request_method=GET url_path=/a http_response_status_code=200`, "200 sizeless untimed GET /a", ""},
	{"", `{"httpRequest":{"requestMethod":"GET","requestUrl":"https://shop/a","remoteIp":"2001:db8::5","userAgent":"Bot/2","latency":"0.012s"},"timestamp":"2025-03-10T12:00:00Z","severity":"INFO"}`, "0 sizeless 12ms GET /a host=shop from=2001:db8::5 agent=Bot/2", ""},
	{"", `{":authority":"shop","bytes_sent":"15","duration":"12","method":"GET","response_code":"200","start_time":"2025-03-10T12:00:00Z","user-agent":"Bot/2","x-envoy-origin-path":"/a?b"}`, "200 15 12ms GET /a host=shop agent=Bot/2", ""},
	{"", `{"time":1741608000,"status":200,"size":15,"bytes_out":99,"path":"/a","http.target":"/b","service":"3scale"}`, "200 15 untimed  /a", ""},
}

// allThereIs needs every role, and refuses no format for lacking one.
func allThereIs() Need {
	need := everything("")
	need.lenient = true
	return need
}

func TestEdges(t *testing.T) {
	inZone(t, time.UTC)
	for _, c := range edges {
		p := newParser(t, c.format, allThereIs())
		var e Entry
		if !assert.NoError(t, p.Parse([]byte(c.line), &e), c.line) {
			continue
		}
		assert.Equal(t, c.want, describe(&e), c.line)
		assert.EqualValues(t, noon, e.Second, c.line)
		advice := strings.Join(p.format.Advice(p.Findings()), "\n")
		assert.Contains(t, advice, c.advice, c.line)
		assert.Equal(t, c.advice == "", advice == "", "%s: %s", c.line, advice)
	}
}

func TestConnectionsAreNotRequests(t *testing.T) {
	for _, c := range []struct{ format, line string }{
		{"", `192.0.2.1:4000 [10/Mar/2025:12:00:00.120] db pg/pg-1 0/0/5007 212 -- 1/1/0/0/0 0/0`},
		{"haproxy", syslog + `192.0.2.1:4000 [10/Mar/2025:12:00:00.120] db pg/pg-1 0/0/+7 +0 -- 1/1/0/0/0 0/0`},
		{"", syslog + `Connect from 192.0.2.1:4000 to 192.0.2.2:5432 (db/TCP)`},
		{"", `[2025-03-10T12:00:00.310Z] "- - -" 0 - 7 512 33 - "-" "-" "-" "-" "10.0.0.1:5432"`},
		{"", `{"start_time":"2025-03-10T12:00:00Z","method":null,"path":null,"response_code":0,"bytes_sent":5000,"duration":600000}`},
		{"json", `{"start_time":"2025-03-10T12:00:00Z","method":"-","x-envoy-origin-path":"-","response_code":"0","bytes_sent":"5000"}`},
		{"", `{"start_time":"2025-03-10T12:00:00Z","response_flags":"UF","response_code":0,"bytes_sent":5000}`},
		{`[%START_TIME%] "%REQ(:METHOD)% %REQ(:PATH)%" %RESPONSE_CODE% %BYTES_SENT%`, `[2025-03-10T12:00:00Z] "- -" 0 5000`},
		{`%START_TIME% %RESPONSE_CODE% %BYTES_SENT% %PROTOCOL%`, `2025-03-10T12:00:00Z 0 5000 -`},
	} {
		p := newParser(t, c.format, Need{})
		assert.ErrorIs(t, p.Parse([]byte(c.line), new(Entry)), ErrNoRequest, c.line)
		assert.Contains(t, p.Findings().WhyNoRequests(), "TCP connections", c.line)
	}
}

func TestMoreLinesThatAreNotRequests(t *testing.T) {
	for _, line := range []string{
		`0123abcd assets ` + stamp + ` 192.0.2.5 - 3E57 REST.COPY.OBJECT_GET a - 200 - - 15 - - - - -`,
		`0123abcd assets ` + stamp + ` - AmazonS3 3E57 S3.EXPIRE.OBJECT a "-" - - - 15 - - "-" "-" -`,
		`{"level":30,"time":1741608000123,"req":{"method":"GET","url":"/a","remoteAddress":"192.0.2.5"},"msg":"incoming request"}`,
		`{"level":"error","msg":"cannot open","path":"/tmp/a","code":404}`,
		`ts=2025-03-10T12:00:00Z level=info msg="flushed" bytes=512`,
		`2025/03/10 12:00:00 [error] 7#7: *1 open() "/a" status=200 size=5 "" failed`,
		`[2025-03-10 12:00:00 +0000] [7] [INFO] Listening at: http://127.0.0.1:8000 (7)`,
		`[2025-03-10 12:00:00 +0000] [7] [CRITICAL] WORKER TIMEOUT (pid:200)`,
		`<129>Mar 10 12:00:00 lb[7]: Server app/web-1 is DOWN, reason: Layer7 wrong status, code: 503, info: "GET /up"`,
		`<133>1 2025-03-10T12:00:00Z lb edge 7 - - Some message of a later release.`,
	} {
		assert.ErrorIs(t, newParser(t, "", Need{}).Parse([]byte(line), new(Entry)), ErrNoRequest, line)
	}
	require.ErrorIs(t, newParser(t, "combined", Need{}).Parse(fmt.Appendf(nil, s3Line, "200 -", 12), new(Entry)), errS3)
}

func TestEveryFormatIsReadThroughEverySyslogHeader(t *testing.T) {
	inZone(t, time.UTC)
	for _, header := range []string{
		"<190>Mar 10 12:00:00 web-1 nginx: ",
		"<190>Mar  1 12:00:00 nginx: ",
		"<134>Mar 10 12:00:00 haproxy[7]: ",
		"<134>2025-03-10T12:00:00.123456+00:00 lb haproxy[7]: ",
		"<134>1 2025-03-10T12:00:00.123456+00:00 lb haproxy 7 - - ",
		"<134>1 - - - - - - " + byteOrderMark,
		`<134>1 2025-03-10T12:00:00Z lb haproxy 7 ID [a@1 b="c\] \"] d"][e@1] `,
		"<6>2025-03-10T12:00:00.123456+00:00 ",
		"<134>",
	} {
		for _, c := range edges {
			if strings.Contains(c.line, "heroku") { // which has a header already
				continue
			}
			line := header + c.line + "\n"
			var e Entry
			if assert.NoError(t, newParser(t, c.format, allThereIs()).Parse([]byte(line), &e), line) {
				assert.Equal(t, c.want, describe(&e), line)
				assert.EqualValues(t, noon, e.Second, line)
			}
		}
	}
}

func TestAMismatchSaysWhere(t *testing.T) {
	const format = `$remote_addr [$time_local] "$request" $status $body_bytes_sent`
	for line, want := range map[string]string{
		`::1 ` + stamp + ` "GET /" OK 15`:             "expected $status at column 42, but found `OK 15`",
		`::1 ` + stamp + ` "GET /" 200 15kB`:          "expected $body_bytes_sent at column 46, but found `15kB`",
		`::1 ` + stamp + ` "GET /" 200`:               "expected ` ` and $body_bytes_sent after $status at column 45, but found the end of the line",
		`::1 [noon] "GET /a?token=secret" 200 15`:     "expected $time_local at column 6, but found `noon] \"GET /a…`",
		`::1 ` + stamp + ` "GET /a?token=secret`:      "expected $request and then `\" ` at column 35, but found `GET /a…`",
		`::1 ` + stamp + ` - "GET /" 200 15`:          "expected `] \"` and $request after $time_local at column 32, but found `] - \"GET /\" 200 15`",
		`<190>Mar 10 12:00:00 nginx: ::1 [] "" 200 1`: "expected $time_local at column 34, but found `] \"\" 200 1`",
	} {
		err := newParser(t, format, Need{}).Parse([]byte(line), new(Entry))
		assert.EqualError(t, err, "it does not match the format: "+want)
		assert.True(t, strings.HasPrefix(err.Error(), Reason(err)+" at column "), Reason(err))
	}
	err := newParser(t, "haproxy", Need{}).Parse([]byte(strings.Replace(haproxyLine, " 200 ", " OK ", 1)), new(Entry))
	require.ErrorContains(t, err, "expected %ST at column 70")
}

// A parser that recalls another's memory must read on as that one does.
func TestMemoryIsAllThatAParserCarries(t *testing.T) {
	lines := strings.Split(strings.Join([]string{
		plain, plain, plain, jsonLine, plain, jsonLine, iisHeader + iisLine,
		"2025-03-10T12:00:09Z stdout P " + plain[:20], "2025-03-10T12:00:09Z stdout F " + plain[20:],
		strings.Repeat(iisLine+"\n", mixedChangeLines) + haproxyLine,
	}, "\n"), "\n")
	whole := newParser(t, "", allThereIs())
	var memory Memory
	for _, line := range lines {
		fresh := whole.format.NewParser()
		fresh.Recall(memory)
		var want, got Entry
		wantErr := whole.Parse([]byte(line), &want)
		require.Equal(t, wantErr, fresh.Parse([]byte(line), &got), line)
		if wantErr == nil {
			require.Equal(t, describe(&want), describe(&got))
		}
		memory = fresh.Memory()
		require.True(t, memory == whole.Memory())
	}
	require.Equal(t, "haproxy", whole.Name())
}

func FuzzClient(f *testing.F) {
	for _, c := range forwardedLists {
		f.Add(c.format, strings.Replace(c.line, "LIST", "203.0.113.9, [2001:db8::5]:80", 1))
	}
	need := behindProxies(f)
	f.Fuzz(func(t *testing.T, spec, line string) {
		format, err := New(spec, need)
		if err != nil {
			return
		}
		var e Entry
		err = format.NewParser().Parse([]byte(line), &e)
		if err == nil {
			require.NotContains(t, string(e.Client), ",")
		} else if !errors.Is(err, ErrNoRequest) {
			require.NotEmpty(t, Reason(err))
		}
	})
}
