package logformat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	agents      = ` "https://a.example/" "Bot/2 (x y)"`
	syslog      = "Mar 10 12:00:00 lb haproxy[7]: "
	haproxyLine = `192.0.2.1:4000 [10/Mar/2025:12:00:00.120] www~ app/web-1 1/0/2/30/33 200 512 - - ---- 1/1/0/0/0 0/0 "GET /a?b HTTP/1.1"`
	envoyLine   = `[2025-03-10T12:00:00.310Z] "GET /a?b HTTP/1.1" 200 - 7 512 33 30 "192.0.2.1,192.0.2.2" "Bot/2 (x y)" "id" "shop" "10.0.0.1:80"`
	istioLine   = `[2025-03-10T12:00:00.310Z] "GET /a HTTP/2" 503 UF,URX upstream_reset{connection_failure} - "TLS error: 1" 7 91 33 - "-" "Bot/2 (x y)" "id" "shop:80" "10.0.0.1:80" outbound|80||shop - 10.0.0.2:80 [2001:db8::1]:4000 - default`
	albLine     = `h2 2025-03-10T12:00:00.186641Z app/lb/1 2001:db8::1:4000 10.0.0.1:80 0.001 0.030 0.002 200 200 7 512 "GET https://shop:443/a?b HTTP/2.0" "Bot/2 (x y)" AES TLSv1.3 arn:group "Root=1" "shop" "-" 0 2025-03-10T12:00:00.1Z "forward" "-" "-" "10.0.0.1:80" "200" "-" "-" TID_1`
	npmLine     = stamp + ` HIT 502, 200 200 - GET https shop "/a?b" [Client 192.0.2.1] [Length 512] [Gzip -] [Sent-to app] "Bot/2 (x y)" "-"`
	jsonLine    = `{"time":"2025-03-10T12:00:00Z","status":200,"bytes_sent":512,"request":"GET /a?b HTTP/1.1","request_time":"0.033","remote_addr":"192.0.2.1"}`
	iisHeader   = "#Software: IIS\r\n#Fields: date time cs-method cs-uri-stem c-ip cs(User-Agent) sc-status time-taken\r\n"
	iisLine     = `2025-03-10 12:00:00 GET /a 192.0.2.1 "Bot/2+(x) 200 33`
	ingressEnd  = ` 89 0.033 [shop-80] [] 10.0.0.1:80, 10.0.0.2:80 0, 59 0.001, 0.030 502, 200 abc`
	caddyLine   = `{"level":"info","ts":1741608000.5,"logger":"http.log.access","msg":"handled request","request":{"remote_ip":"192.0.2.1","method":"GET","host":"shop","uri":"/a?b","headers":{"User-Agent":["Bot \"2\""],"Referer":["r"]}},"duration":2.5e-05,"size":512,"status":200,"resp_headers":{"Server":["Caddy"]}}`
)

// Each text's last line is a request at noon. The duration in want is "untimed"
// if the format has none, and the size is "sizeless".
var examples = []struct{ what, format, text, fields, name, want string }{
	{"combined", "", plain + agents, "%u %{User-Agent}i $http_x_forwarded_for", "combined", "200 512 untimed GET / from=192.0.2.1 agent=Bot/2 (x y) referer=https://a.example/ [-|Bot/2 (x y)|nil]"},
	{"nginx's main", "combined", "shop:80 " + plain + ` "-" "-" "192.0.2.9"`, "$http_x_forwarded_for $remote_addr", "combined", "200 512 untimed GET / host=shop:80 from=192.0.2.1 agent=- referer=- [192.0.2.9|192.0.2.1]"},
	{"an unlabelled number", "", plain + ` "-" "-" 0.033`, "", "combined", "200 512 untimed GET / from=192.0.2.1 agent=- referer=-"},
	{"a label in the agent", "", plain + ` "-" "x rt=9.000 9ms"`, "", "combined", "200 512 untimed GET / from=192.0.2.1 agent=x rt=9.000 9ms referer=-"},
	{"a label", "", plain + ` urt="0.001, 0.002" rt=0.033 uct="0.001"`, "", "combined", "200 512 33ms GET / from=192.0.2.1"},
	{"a quoted label", "", plain + ` request_time="0.033"`, "", "combined", "200 512 33ms GET / from=192.0.2.1"},
	{"a label with no unit", "", plain + ` rt=33`, "", "combined", "200 512 untimed GET / from=192.0.2.1"},
	{"a label and a unit", "", plain + ` rt=33000us`, "", "combined", "200 512 33ms GET / from=192.0.2.1"},
	{"a label with no value", "", plain + ` rt=-`, "", "combined", "200 512 -1ns GET / from=192.0.2.1"},
	{"Traefik", "", plain + ` "-" "-" 7 "web@docker" "http://10.0.0.1" 33ms`, "", "combined", "200 512 33ms GET / from=192.0.2.1 agent=- referer=-"},
	{"ingress-nginx", "", plain + ` "-" "-"` + ingressEnd, "$proxy_upstream_name $upstream_status", "combined", "200 512 33ms GET / from=192.0.2.1 agent=- referer=- [shop-80|502, 200]"},
	{"HAProxy's CLF", "", plain + ` "" "" 4000 120 "www" "app" "web-1" 1 0 2 30 33 ---- 1 1 0 0 0 0 0 "" "" `, "", "combined", "200 512 33ms GET / from=192.0.2.1"},
	{"a proxy's request", "", `[2001:db8::1]:4000 - - ` + stamp + ` "GET http://shop?b/c HTTP/1.0" 200 5`, "", "combined", "200 5 untimed GET / from=2001:db8::1"},
	{"a space and a fragment", "", `"192.0.2.1, 192.0.2.2" - - ` + stamp + ` "GET /a b#c HTTP/1.1" 400 5`, "", "combined", "400 5 untimed GET /a b from=192.0.2.1"},
	{"CONNECT", "", `::1 - - ` + stamp + ` "CONNECT shop:443 HTTP/1.1" 405 5`, "", "combined", "405 5 untimed CONNECT  from=::1"},
	{"syslog", "", "Mar  1 12:00:00 web nginx: " + plain, "", "combined", "200 512 untimed GET / from=192.0.2.1"},
	{"syslog with an ISO time", "", "2025-03-10T12:00:00.1+00:00 web apache[1]: shop " + plain, "", "combined", "200 512 untimed GET / host=shop from=192.0.2.1"},
	{"RFC 5424", "", `<190>1 2025-03-10T12:00:00Z web nginx 1 - [a b="c"] ` + plain, "", "combined", "200 512 untimed GET / from=192.0.2.1"},

	{"HAProxy", "", syslog + "Proxy www started.\n" + syslog + haproxyLine, "frontend backend server %tsc", "haproxy", "200 512 33ms GET /a from=192.0.2.1 [www|app|web-1|----]"},
	{"HAProxy with captures and IPv6", "HAProxy", `<134>2001:db8::1:4000 [10/Mar/2025:12:00:00.120] www app/web-1 1/0/2/30/33 200 512 - - ---- 1/1/0/0/0 0/0 {a b|#22} {} "GET https://shop/a HTTP/2.0" 0/0/0/0/0`, "", "haproxy", "200 512 33ms GET /a from=2001:db8::1"},
	{"HAProxy with no answer", "", `192.0.2.1:4000 [10/Mar/2025:12:00:00.120] www www/<NOSRV> -1/-1/-1/-1/5 -1 0 - - CR-- 1/1/0/0/0 0/0 "<BADREQ>"`, "server", "haproxy", "0 0 5ms <BADREQ>  from=192.0.2.1 [<NOSRV>]"},
	{"HAProxy cut short", "", strings.TrimSuffix(haproxyLine, `?b HTTP/1.1"`), "", "haproxy", "200 512 33ms GET /a from=192.0.2.1"},
	{"HAProxy's default, pasted", `log-format "${HAPROXY_HTTP_LOG_FMT} %[var(txn.host)] %ID"`, syslog + haproxyLine + " shop 7", "%ID", "HAProxy log-format", "200 512 33ms GET /a host=shop from=192.0.2.1 [7]"},
	{"HAProxy's flags", `log-format %{+Q}o\ %{-Q}ci\ \ %Ts.%ms\ %HM\ %HU\ %ST\ %B\ %b\ %Tt\ %Ta\ %[req.hdr(host)]`, `192.0.2.1 1741608000.120 "GET" "/a?b" 200 512 "app" 800 33 "shop"`, "backend", "HAProxy log-format", "200 512 33ms GET /a host=shop from=192.0.2.1 [app]"},

	{"Envoy", "", envoyLine, "%RESPONSE_FLAGS%", "envoy", "200 512 33ms GET /a host=shop from=192.0.2.1 agent=Bot/2 (x y) [-]"},
	{"Istio", "istio", istioLine, "%UPSTREAM_CLUSTER%", "envoy", "503 91 33ms GET /a host=shop:80 from=2001:db8::1 agent=Bot/2 (x y) [outbound|80||shop]"},
	{"Envoy, pasted", `%START_TIME% %REQ(:METHOD)% %REQ(:AUTHORITY)%%REQ(:PATH)% %RESPONSE_CODE% %DURATION%\n`, `2025-03-10T12:00:00.3Z GET shop/a 200 33`, "", "Envoy format string", "200 sizeless 33ms GET /a host=shop"},
	{"ALB", "", albLine, "target_group_arn", "alb", "200 512 33ms GET /a host=shop:443 from=2001:db8::1 agent=Bot/2 (x y) [arn:group]"},
	{"a classic ELB with no target", "", `2025-03-10T12:00:00.1Z lb 192.0.2.1:4000 - -1 -1 -1 503 0 0 0 "GET http://shop:80/ HTTP/1.1" "-" - -`, "", "alb", "503 0 -1ns GET / host=shop:80 from=192.0.2.1 agent=-"},
	{"IIS", "", "\uFEFF" + iisHeader + iisLine, "C-IP s-port", "w3c", `200 sizeless 33ms GET /a from=192.0.2.1 agent="Bot/2+(x) [192.0.2.1|nil]`},
	{"IIS with new columns", "w3c", iisHeader + "#Fields: time date sc-bytes cs(Referer) cs-host\n12:00:00 2025-03-10 512 \"a b\" shop", "", "w3c", "0 512 untimed   host=shop referer=a b"},
	{"CloudFront", "", "#Fields: date time x-edge-location sc-bytes cs(Host) x-host-header sc-status time-taken\n2025-03-10\t12:00:00\tA B\t512\td1\tshop\t000\t0.033", "", "w3c", "0 512 33ms   host=shop"},
	{"Nginx Proxy Manager", "", npmLine, "$upstream_cache_status", "nginx-proxy-manager", "200 512 untimed GET /a host=shop from=192.0.2.1 agent=Bot/2 (x y) referer=- [HIT]"},
	{"its other format", "npm", stamp + ` 301 - GET http shop "/" [Client ::1] [Length 5] [Gzip -] "-" "-"`, "", "nginx-proxy-manager", "301 5 untimed GET / host=shop from=::1 agent=- referer=-"},

	{"nginx's JSON", "", jsonLine, "", "json", "200 512 33ms GET /a from=192.0.2.1"},
	{"Caddy", "", caddyLine, "resp_headers.Server request.tls", "json", `200 512 25µs GET /a host=shop from=192.0.2.1 agent=Bot "2" referer=r [Caddy|nil]`},
	{"Caddy's durations as text", "", strings.Replace(caddyLine, "2.5e-05", `"1m2.5s"`, 1), "", "json", `200 512 1m2.5s GET /a host=shop from=192.0.2.1 agent=Bot "2" referer=r`},
	{"Traefik's JSON", "", `{"ClientAddr":"192.0.2.1:4000","DownstreamContentSize":5,"DownstreamStatus":200,"Duration":33000,"RequestPath":"/a?b","time":"2025-03-10T12:00:00Z"}`, "", "json", "200 5 33µs  /a from=192.0.2.1"},
	{"Envoy's JSON", "", `{"start_time":"2025-03-10T12:00:00.1Z","response_code":200,"bytes_sent":5,"duration":33,"path":"/a","user_agent":null}`, "", "json", "200 5 33ms  /a"},
	{"Elastic's schema", "", `{"@timestamp":"2025-03-10T12:00:00Z","http":{"response":{"status_code":200}},"url.path":"/a","event":{"duration":33}}`, "", "json", "200 sizeless 33ns  /a"},
	{"a duration in no known unit", "", `{"time":1741608000,"status":200,"size":5,"duration":33}`, "", "json", "200 5 untimed  "},
	{"microseconds under nginx's name", "", `{"time":1741608000,"status":200,"size":5,"request_time":33000}`, "", "json", "200 5 untimed  "},
	{"own names and escapes", "json duration=t.all:us path=p client=c agent=a referer=r", `{"time":1741608000,"size":5,"t":{"all":"33"},"p":"\/\u00e9\ud83d\ude00","c":"[::1]:80","a":"\xC3\xA9\q","r":"\t","host":"a\u002eb"}`, "", "json", "0 5 33µs  /é😀 host=a.b from=::1 agent=é\\q referer=\t"},
	{"a unit in the name", "json duration=took_ms", `{"time":1741608000,"size":5,"took_ms":1.5}`, "", "json", "0 5 1.5ms  "},

	{"nginx", `$host:$server_port $remote_addr:$remote_port [$time_local] "$request" $status $bytes_sent "$http_user_agent" $upstream_response_time $request_time $upstream_cache_status`, `shop:80 ::1:4000 ` + stamp + ` "GET /a HTTP/1.1" 200 512 "a \" b" 0.001, 0.002 : 0.030 0.033 MISS`, "${upstream_cache_status}", "nginx log_format", `200 512 33ms GET /a host=shop from=::1 agent=a \" b [MISS]`},
	{"a line that lacks its end", `$msec $host $request $status $bytes_sent "$http_referer" $request_time`, `1741608000 shop GET /a HTTP/1.1 200 512`, "", "nginx log_format", "200 512 -1ns GET /a host=shop"},
	{"an unquoted request and agent", `$msec $host $request $status $bytes_sent $http_user_agent $request_time`, `1741608000 shop GET /a 404 9 HTTP/1.1 200 512 Bot 2 x 0.033`, "", "nginx log_format", "200 512 33ms GET /a 404 9 host=shop agent=Bot 2 x"},
	{"an unquoted request with no protocol", `$msec $host $request $status $bytes_sent $http_user_agent`, `1741608000 shop - 400 0 a HTTP/1.1 b`, "", "nginx log_format", "400 0 untimed -  host=shop agent=a HTTP/1.1 b"},
	{"a URL in parts", `$msec $request_time "$request_method $scheme://$host$request_uri" $status`, `1741608000 0.033 "GET https://shop/a?b" 200`, "", "nginx log_format", "200 sizeless 33ms GET /a host=shop"},
	{"escape=json", `log_format j escape=json '$msec "$host" "$request" $status "$http_x_team"';`, `1741608000 "shop" "GET /\"a HTTP/1.1" 200 "\u00e9"`, "$http_x_team", "nginx log_format", `200 sizeless untimed GET /"a host=shop [é]`},
	{"syslog before a pasted format", `$host $request_method $uri $status $bytes_sent`, `2025-03-10T12:00:00+00:00 web nginx: shop GET /a 200 5`, "", "nginx log_format", "200 5 untimed GET /a host=shop"},
	{"syslog in a pasted format", `$time_iso8601 $host nginx: $request_method $uri $status $bytes_sent`, `2025-03-10T12:00:00+00:00 shop nginx: GET /a 200 5`, "", "nginx log_format", "200 5 untimed GET /a host=shop"},
	{"comments", "log_format a '$msec $host ' # one\n '\"$request\" $status' # two\n;", `1741608000 shop "GET /a HTTP/1.1" 200`, "", "nginx log_format", "200 sizeless untimed GET /a host=shop"},
	{"Apache", `${SITE} %v %a %{%FT%T}t.%{usec_frac}tZ %m %U%q %>s %O %T/%D "%{X-Team}i"`, `x shop ::1 2025-03-10T12:00:00.000001Z GET /a?b 200 512 0/33000 "red"`, "%{x-team}i", "Apache LogFormat", "200 512 33ms GET /a host=shop from=::1 [red]"},
	{"Apache's milliseconds", `%v %t "%r" %{ms}Tms %>s %b`, `shop ` + stamp + ` "OPTIONS * HTTP/1.0" 33ms 200 -`, "", "Apache LogFormat", "200 0 33ms OPTIONS * host=shop"},
}

func everything(fields string) Need {
	return Need{Host: true, Method: true, Status: true, Path: true, Client: true, Agent: true, Referer: true, Duration: true, Fields: strings.Fields(fields)}
}

func newParser(t testing.TB, format string, need Need) *Parser {
	t.Helper()
	f, err := New(format, need)
	require.NoError(t, err)
	return f.NewParser()
}

func describe(e *Entry) string {
	size, took := fmt.Sprint(e.Size), time.Duration(e.Nanos).String()
	if e.Sizeless {
		size = "sizeless"
	}
	if e.Untimed && e.Nanos == -1 {
		took = "untimed"
	}
	text := fmt.Sprintf("%d %s %s %s %s", e.Status, size, took, e.Method, e.Path)
	for i, value := range [][]byte{e.Host, e.Client, e.Agent, e.Referer} {
		if len(value) > 0 {
			text += fmt.Sprintf(" %s=%s", []string{"host", "from", "agent", "referer"}[i], value)
		}
	}
	var fields []string
	for _, value := range e.Fields {
		if value == nil {
			value = []byte("nil")
		}
		fields = append(fields, string(value))
	}
	if fields != nil {
		text += " [" + strings.Join(fields, "|") + "]"
	}
	return text
}

// readLast requires that the last line of a text is its only request.
func readLast(t *testing.T, p *Parser, text string) (line []byte, e *Entry) {
	t.Helper()
	lines, e := strings.Split(text, "\n"), new(Entry)
	for _, before := range lines[:len(lines)-1] {
		require.ErrorIs(t, p.Parse([]byte(before), e), ErrNoRequest, before)
	}
	line = []byte(lines[len(lines)-1])
	require.NoError(t, p.Parse(line, e))
	return line, e
}

// inZone makes a zone the machine's for a test.
func inZone(t *testing.T, zone *time.Location) {
	was := time.Local
	t.Cleanup(func() { time.Local = was })
	time.Local = zone
}

func TestExamples(t *testing.T) {
	inZone(t, time.UTC)
	for _, c := range examples {
		t.Run(c.what, func(t *testing.T) {
			p := newParser(t, c.format, everything(c.fields))
			line, e := readLast(t, p, c.text)
			require.Equal(t, c.want, describe(e))
			require.EqualValues(t, noon, e.Second)
			require.Equal(t, c.name, p.Name())
			// The least of several, since the race detector makes a regexp's pool forget at random.
			allocations := math.Inf(1)
			for range 30 {
				allocations = min(allocations, testing.AllocsPerRun(1, func() { _ = p.Parse(line, e) }))
			}
			require.Zero(t, allocations)
			require.Equal(t, c.want, describe(e))
			if e.Untimed {
				require.Contains(t, p.format.DurationAdvice(p.Name()), "add ")
			}
		})
	}
}

func TestADurationAtTheEndIsTheSameWhateverElseIsNeeded(t *testing.T) {
	const format = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" $request_time`
	for end, want := range map[string]int64{
		agents + ` 0.033`: 33e6, agents + ` 12.5`: 12_500e6, ` "-" "x\" 9.000" 0.033`: 33e6, agents + ` "more" 0.033`: 33e6,
		agents + ` -`: -1, agents: -1, agents + ` 0.0.3`: -1, agents + ` 0.033 7`: -1, ` "-" "x\" 9.000`: -1, ` "-" "x 9.000"`: -1,
	} {
		for _, need := range []Need{{Duration: true}, {Duration: true, Referer: true}, {Duration: true, Agent: true}} {
			_, e := readLast(t, newParser(t, format, need), plain+end)
			require.Equal(t, want, e.Nanos, "%s with %+v", end, need)
		}
	}
}

func TestOnlyW3CTimesWithNoZoneAreUTC(t *testing.T) {
	inZone(t, time.FixedZone("", 3600))
	for text, want := range map[string]int64{iisHeader + iisLine: noon, haproxyLine: noon - 3600} {
		_, e := readLast(t, newParser(t, "", Need{}), text)
		require.Equal(t, want, e.Second)
	}
}

func TestPrimeGivesTheColumns(t *testing.T) {
	p, e := newParser(t, "", Need{}), new(Entry)
	require.Error(t, p.Parse([]byte(iisLine), e))
	p.Prime([]byte("\uFEFF" + iisHeader + iisLine + "\r\n#Fields: date ti"))
	require.Empty(t, p.Name())
	require.NoError(t, p.Parse([]byte(iisLine), e))
	require.ErrorIs(t, p.Parse([]byte(iisLine+" 7"), e), errColumns)
}

func TestAutoFollowsAFile(t *testing.T) {
	lines := map[rune]string{'c': plain, 'j': jsonLine, 'h': haproxyLine, 'e': envoyLine, 'a': albLine, 'n': npmLine, '?': "junk"}
	many := strings.Repeat("j", mixedChangeLines-1)
	// A dot stands for a line that is not counted.
	for file, want := range map[string]string{
		"?jhean?cjj": ".jhean.cjj", "jjjccc": "jjjccc", "cccjjjjjc": "ccc...jjc", "ccjcjjjjcj": "cc.c....c.", "jcjcjcj": "jcjc.c.",
		"ccjc" + many + "jj": "cc.c" + strings.Repeat(".", len(many)) + "jj",
	} {
		p, got := newParser(t, "auto", Need{}), ""
		for _, kind := range file {
			if err := p.Parse([]byte(lines[kind]), new(Entry)); err != nil {
				require.Equal(t, kind != '?', errors.Is(err, ErrOtherFormat))
				kind = '.'
			}
			got += string(kind)
		}
		require.Equal(t, want, got, file)
	}
}

var notices = []string{
	`2025/03/10 12:00:00 [error] 7#7: *1 open() "/a" failed (2: No such file), client: 192.0.2.1, request: "GET /a HTTP/1.1"`,
	`2025/03/10 12:00:00 [notice] 1#1: start worker process 200`,
	`nginx: [warn] conflicting server name "a" on 0.0.0.0:80, ignored`,
	`[Mon Mar 10 12:00:00.123456 2025] [core:error] [pid 404] [client 192.0.2.1:5] AH00126: Invalid URI in request GET /.. HTTP/1.1`,
	`AH00558: httpd: Could not reliably determine the server's fully qualified domain name`,
	`/docker-entrypoint.sh: Configuration complete; ready for start up`,
	`10-listen-on-ipv6-by-default.sh: info: Enabled listen on IPv6`,
	`[NOTICE]   (1) : New worker (8) forked`,
	`Server app/web-1 is DOWN, reason: Layer7 wrong status, code: 503, check duration: 1ms.`,
	`backend app has no server available!`,
	syslog + `Some message of a later release.`,
	syslog + `192.0.2.1:4000 [10/Mar/2025:12:00:00.120] www/1: SSL handshake failure`,
	`192.0.2.1:4000 [10/Mar/2025:12:00:00.120] db pg/pg-1 0/0/5007 212 -- 1/1/0/0/0 0/0`,
	`[2025-03-10 12:00:00.120][1][info][main] starting main dispatch loop`,
	"2025-03-10T12:00:00.120Z\tinfo\tEnvoy proxy is ready",
	`I0310 12:00:00.120000       7 controller.go:190] "Backend successfully reloaded"`,
	`time="2025-03-10T12:00:00Z" level=info msg="Configuration loaded from flags."`,
	`2025-03-10T12:00:00Z INF Starting provider`,
	`[10-Mar-2025 12:00:00] NOTICE: ready to handle connections`,
	`2025/03/10 12:00:00 http: TLS handshake error from 192.0.2.1:4000: EOF`,
	`# a comment`,
}

func TestServersOwnLinesAreSkipped(t *testing.T) {
	for _, line := range notices {
		for _, format := range []string{"auto", "combined", "json", "haproxy", nginxMain} {
			require.ErrorIs(t, parser(t, format).Parse([]byte(line), new(Entry)), ErrNoRequest, "%s: %s", format, line)
		}
		require.False(t, LooksLikeRequest([]byte(line)), line)
	}
	for _, line := range []string{
		`{"level":"info","ts":1741608000.1,"msg":"serving initial configuration"}`,
		`{"level":"info","msg":"wrote","path":"/tmp/a","size":512}`,
		`{"level":"error","ts":1741608000.1,"logger":"http.log.error","msg":"refused","request":{"method":"GET","uri":"/a"},"duration":0.1,"status":502}`,
		`[2025-03-10T12:00:00.310Z] "- - -" 0 - 7 512 33 - "-" "-" "-" "-" "10.0.0.1:5432"`,
	} {
		p := parser(t, "")
		require.ErrorIs(t, p.Parse([]byte(line), new(Entry)), ErrNoRequest, line)
		require.Empty(t, p.Name())
	}
}

func TestLooksLikeRequest(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {
			plain, jsonLine, haproxyLine, envoyLine, albLine, npmLine, iisLine, caddyLine, strings.TrimSuffix(plain, ` HTTP/1.1" 200 512`),
			`1741608000.123 200 512 shop`, `192.0.2.1 ` + stamp + ` 200 512`, "method:GET\turi:/a\tstatus:200", `2025-03-10T12:00:00Z|192.0.2.1|/a|200|512`,
			`INFO:     192.0.2.1:4000 - "GET /a HTTP/1.1" 200 OK`, `{"verb":"POST","code":201}`, `2025-03-10T12:00:00Z 200 512 shop`,
		},
		false: {
			"", "junk", `    at handle (/app/server.js:200:15)`, `  File "/app/main.py", line 404, in get`, `java.io.IOException: GET failed`,
			`2025-03-10 12:00:00 loaded 200 items`, `connected to 192.0.2.1:5432 in 120 ms`, `goroutine 200 [running]:`,
		},
	} {
		for _, line := range lines {
			for _, wrapped := range []string{line, "2025-03-10T12:00:09Z stderr F " + line, `{"log":` + quote(line+"\n") + `,"stream":"stderr","time":"2025-03-10T12:00:09Z"}`} {
				require.Equal(t, want, LooksLikeRequest([]byte(wrapped)), wrapped)
			}
		}
	}
}

// TRAILCOUNT_LOGS may name a folder with more examples, and their values.
func TestSharedExamples(t *testing.T) {
	dir := os.Getenv("TRAILCOUNT_LOGS")
	if dir == "" {
		t.Skip("TRAILCOUNT_LOGS is not set")
	}
	inZone(t, time.UTC)
	for _, name := range []string{"more-formats.jsonl", "odd-lines.jsonl"} {
		rows, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		for row := range strings.Lines(string(rows)) {
			var want struct {
				What, Text, Line, Format, Status, Client, Path string
				Bytes, Ms                                      *int64
			}
			require.NoError(t, json.Unmarshal([]byte(row), &want))
			t.Run(want.What, func(t *testing.T) {
				_, e := readLast(t, newParser(t, want.Format, Need{Duration: true, Client: true, Path: want.Path != ""}), want.Text+want.Line)
				require.EqualValues(t, noon, e.Second)
				require.Equal(t, strings.Replace(want.Status, "other", "0xx", 1), fmt.Sprint(e.Status/100, "xx"))
				require.Equal(t, want.Bytes == nil, e.Sizeless)
				require.Equal(t, *cmp.Or(want.Bytes, new(int64)), e.Size)
				require.Equal(t, cmp.Or(want.Client, string(e.Client)), string(e.Client))
				require.Equal(t, cmp.Or(want.Path, string(e.Path)), string(e.Path))
				if want.Ms != nil {
					require.Equal(t, *want.Ms*1e6, e.Nanos)
				}
			})
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range good {
		f.Add(c.format, "", c.line)
	}
	for _, c := range examples {
		f.Add(c.format, c.fields, c.text)
	}
	for _, c := range edges {
		f.Add(c.format, "", c.line)
	}
	for _, c := range endings {
		f.Add(c.format, "", c.line)
	}
	for _, c := range layouts {
		f.Add(c.format, "", c.line)
	}
	f.Add("", "", strings.Join(notices, "\n"))
	f.Fuzz(func(t *testing.T, format, fields, text string) {
		least, err := New(format, Need{})
		if err != nil {
			return
		}
		most, err := New(format, everything(fields))
		if err != nil {
			most, err = New(format, Need{Client: true, Agent: true, Referer: true, Duration: true})
			require.NoError(t, err)
		}
		compareParsers(t, least.NewParser(), most.NewParser(), text)
	})
}

func FuzzAuto(f *testing.F) {
	for _, c := range examples {
		f.Add(c.text)
	}
	for _, c := range edges {
		f.Add(c.line)
	}
	least, most, combined := newParser(f, "", Need{}).format, newParser(f, "", everything("$upstream_status backend a.b")).format, newParser(f, "combined", Need{}).format
	f.Fuzz(func(t *testing.T, text string) {
		compareParsers(t, least.NewParser(), most.NewParser(), text)
		var want, got Entry
		if line := []byte(text); isPlain(trim(line)) && combined.NewParser().Parse(line, &want) == nil {
			require.NoError(t, least.NewParser().Parse(line, &got))
			require.Equal(t, want, got)
		}
	})
}

// compareParsers requires that what is needed changes no count, and that what a
// parser remembers of a line does not change how it reads the same again.
func compareParsers(t *testing.T, least, most *Parser, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		LooksLikeRequest([]byte(line))
		var a, b Entry
		err := least.Parse([]byte(line + text)[:len(line)], &a) // what follows in the buffer must not matter
		require.Equal(t, err, most.Parse([]byte(line), &b), line)
		if err != nil {
			continue
		}
		require.Equal(t, []int64{a.Second, a.Size, int64(a.Status)}, []int64{b.Second, b.Size, int64(b.Status)}, line)
		require.Equal(t, a.Sizeless, b.Sizeless)
		require.True(t, a.Size >= 0 && a.Second >= 0 && a.Second < latestSecond && b.Nanos >= -1, line)
		require.NotContains(t, string(b.Path), "?")
		first := describe(&b)
		if _, err := cutContainer(trimStart([]byte(line))); err != nil {
			require.NoError(t, least.Parse([]byte(line), &a), line)
			require.NoError(t, most.Parse([]byte(line), &b))
			require.Equal(t, first, describe(&b), line)
		}
	}
}
