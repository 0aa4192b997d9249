package logformat

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	noon      = 1741608000
	stamp     = "[10/Mar/2025:12:00:00 +0000]"
	plain     = `192.0.2.1 - - ` + stamp + ` "GET / HTTP/1.1" 200 512`
	nginxMain = `log_format  main  '$remote_addr - $remote_user [$time_local] "$request" '
	                  '$status $body_bytes_sent "$http_referer" ' # who sent them
	                  '"$http_user_agent" $host $bytes_sent';`
	apacheVhost = `LogFormat "%v:%p %h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\" %I %O" vhost_io`
)

// Each line is at noon, and want is "status size host method".
var good = []struct{ what, format, line, want string }{
	{"common", "", plain, "200 512  GET"},
	{"CRLF and a byte order mark", "Combined", "\uFEFF" + plain + "\r", "200 512  GET"},
	{"a space in the user name", "", `192.0.2.1 - user 42 ` + stamp + ` "GET / HTTP/1.1" 200 512`, "200 512  GET"},
	{"a user name like a line", "", `192.0.2.1 - x [01/Jan/2020:00:00:00 +0000] \x22GET\x22 500 9 ` + stamp + ` "GET /" 200 512`, "200 512  GET"},
	{"Apache's empty user name", "", `192.0.2.1 - "" ` + stamp + ` "GET /" 401 5`, "401 5  GET"},
	{"IPv6 in brackets", "", `[2001:db8::7] - - ` + stamp + ` "GET / HTTP/2.0" 200 100`, "200 100  GET"},
	{"a dash for the size", "", `192.0.2.3 - - ` + stamp + ` "GET /a.css HTTP/1.1" 304 -`, "304 0  GET"},
	{"no request", "", `192.0.2.4 - - ` + stamp + ` "-" 408 - "-" "-"`, "408 0  -"},
	{"an empty request", "", `192.0.2.4 - - ` + stamp + ` "" 400 0 "-" "-"`, "400 0  "},
	{"TLS on the plain port", "", `192.0.2.6 - - ` + stamp + ` "\x16\x03" 400 157 "-" "-"`, `400 157  \x16\x03`},
	{"numbers in the URL", "", `192.0.2.8 - - ` + stamp + ` "GET /find?q=red 200 9 HTTP/1.1" 404 153`, "404 153  GET"},
	{"escaped quotes", "", `192.0.2.9 - - ` + stamp + ` "GET /a\" 500 1 \\" 200 640 "-" "8\" demo"`, "200 640  GET"},
	{"a bare quote", "", `192.0.2.9 - - ` + stamp + ` "GET /a"b HTTP/1.1" 200 640`, "200 640  GET"},
	{"a list of clients", "", `192.0.2.12, 198.51.100.1 - - ` + stamp + ` "GET /" 200 900`, "200 900  GET"},
	{"cut short", "", plain + ` "-" "Mozi`, "200 512  GET"},
	{"past 32 bits", "", `::1 - - ` + stamp + ` "GET /" 200 5000000000`, "200 5000000000  GET"},
	{"a half-hour zone", "", `::1 - - [10/MAR/2025:08:30:00 -0330] "GET /" 200 10`, "200 10  GET"},
	{"an ISO time and a field after it", "", `::1 - - [2025-03-10T13:00:00+01:00] tls=1.3 "PUT /" 201 1`, "201 1  PUT"},
	{"vhost_combined", "vhost_combined", "Shop.example.com:443 " + plain, "200 512 Shop.example.com:443 GET"},
	{"ingress-nginx", "ingress-nginx", plain + ` "-" "curl/8" 89 0.001 [web-80] [] 192.0.2.5:80 59 0.000 200 abc`, "200 512  GET"},

	{"nginx JSON", "json", `{"time": "2025-03-10T12:00:00+00:00", "agent":"a \x22b\" }", "status": "200", "body_bytes_sent": "7", "bytes_sent": "820", "request": "GET / HTTP/1.1"}`, "200 820  GET"},
	{"Caddy", "JSON", `{"ts":1741608000.25,"request":{"method":"GET","host":"a:1","headers":{"Size":["}"],"size":9}},"size":3,"status":0,"resp_headers":{"status":[500]}}`, "0 3 a:1 GET"},
	{"a fault in an inner object", "json", `{"ts":1741608000,"request":{"method":"GET","uri":"/a"b""},"size":3,"status":200}`, "200 3  GET"},
	{"older Caddy", "json", `{"ts":1.7416080002e+09,"size":3,"status":200}`, "200 3  "},
	{"Traefik", "json", `{"DownstreamContentSize":19,"DownstreamStatus":404,"OriginContentSize":5,"RequestHost":"a","RequestMethod":"GET","time":"2025-03-10T12:00:00Z"}`, "404 19 a GET"},
	{"Envoy", "json", `{"start_time":"2025-03-10T12:00:00.123Z","response_code":503,"bytes_received":4,"bytes_sent":91,"authority":"a","method":null}`, "503 91 a "},
	{"own names", "json size=out.n time=at status=rc", `{"size":1,"at":1741608000123,"out":{"n":8},"rc":"302"}`, "302 8  "},
	{"a name with a dot at its end", "json size=n.", `{"time":1741608000,"n.":8}`, "0 8  "},
	{"JSON cut short", "json", `{"time":"10/Mar/2025:12:00:00 +0000","status":200,"size":"-","agent":"Mozi`, "200 0  "},

	{"a pasted nginx directive", nginxMain, plain + ` "-" "a \x22 b" shop 700`, "200 700 shop GET"},
	{"a pasted Apache directive", apacheVhost, `shop:80 ` + plain + ` "-" "a\" \"b" 30 700`, "200 700 shop GET"},
	{"retried upstreams", `$remote_addr [$time_local] $upstream_status $status $bytes_sent $host$request_uri $request_method`, `::1 ` + stamp + ` 502, 504 : 200 200 750 shop/a HEAD`, "200 750 shop HEAD"},
	{"quoted fields", `"$msec" "$host" "$request" "$status" "$bytes_sent"`, `"1741608000.123" "a" "GET /" "200" "5"`, "200 5 a GET"},
	{"a broken Host header", `"$http_host" [$time_local] "$request" $status $bytes_sent`, `"a.example/ b" ` + stamp + ` "GET /" 400 5`, "400 5 a.example GET"},
	{"an IPv6 host and a port", `$host:$server_port $msec $request_method $status $bytes_sent`, `[::1]:80 1741608000.1 GET 200 5`, "200 5 [::1] GET"},
	{"a CustomLog directive", `CustomLog ${APACHE_LOG_DIR}/access.log "%v %t %m %>s %O" env=!quiet`, `a ` + stamp + ` GET 200 5`, "200 5 a GET"},
	{"tabs", `'time:${time_iso8601}\tu:$uri$is_args$args\tm:$request_method\th:$host\ts:$status\tb:$bytes_sent'`, "time:2025-03-10T12:00:00+00:00\tu:/a b\tm:GET\th:a\ts:200\tb:5", "200 5 a GET"},
	{"a JSON template", `log_format j escape=json '{"t":"$time_iso8601","r":"$request","h":"$host","n":$bytes_sent,"s":$status}';`, `{"t":"2025-03-10T12:00:00Z","r":"GET /\",\"h\":\"x","h":"a","n":5,"s":200}`, "200 5 a GET"},
	{"Apache's time in parts", `%{Host}i %m [%{%d/%b/%Y:%T}t.%{msec_frac}t %{%z}t] 100%% %s %>s %B`, `a GET [10/Mar/2025:12:00:00.120 +0000] 100% 302 200 5`, "200 5 a GET"},

	{"Docker", "", `{"log":` + quote(plain+` "-" "<é>"`+"\n") + `,"stream":"stdout","time":"2025-03-10T12:00:09Z"}`, "200 512  GET"},
	{"CRI", "", "2025-03-10T12:00:09.123456789Z stdout F " + plain, "200 512  GET"},
	{"JSON without a time in CRI", "json", `2025-03-10T12:00:00.1Z stderr F {"size":4,"status":200}`, "200 4  "},
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func parser(t testing.TB, format string) *Parser {
	t.Helper()
	f, err := New(format, Need{Host: true, Method: true, Status: true})
	require.NoError(t, err)
	return f.NewParser()
}

func TestGoodLines(t *testing.T) {
	for _, c := range good {
		t.Run(c.what, func(t *testing.T) {
			p, line := parser(t, c.format), []byte(c.line)
			var e Entry
			for range 2 { // the second time with the time remembered
				require.NoError(t, p.Parse(line, &e))
				require.Equal(t, c.want, fmt.Sprintf("%d %d %s %s", e.Status, e.Size, e.Host, e.Method))
				require.EqualValues(t, noon, e.Second)
			}
			require.Zero(t, testing.AllocsPerRun(10, func() { _ = p.Parse(line, &e) }))
		})
	}
}

func TestBadLines(t *testing.T) {
	for _, c := range []struct {
		format, line string
		want         error
	}{
		{"", " \r", ErrNoRequest},
		{"", "junk", errUnknown},
		{"", "2025-03-10T12:00:09.1Z stderr F     at main (app.js:200:5)", ErrNoRequest},
		{"", "2025-03-10T12:00:09.1Z stderr F 192.0.2.1|GET|/a|200|512", errUnknown},
		{"", strings.Replace(plain, "2025", "2264", 1), errFarFuture},
		{"", `2264-03-10T12:00:09.1Z stdout F {"size":4,"status":200}`, errFarFuture},
		{"", `{"ts":9999999999,"size":4,"status":200}`, errFarFuture},
		{"", `{"size":5,"name":"a.txt"}`, errNoNames},
		{"", `{"level":30,"in":{"method":"GET","url":"/"},"out":{"statusCode":200},"msg":"request completed"}`, errNoNames},
		{"combined", `[2025-03-10T12:00:00.000Z] "GET / HTTP/1.1" 200 - 0 615`, errNoTime},
		{"combined", strings.Replace(plain, "Mar", "Mrz", 1), errNoTime},
		{"combined", strings.TrimSuffix(plain, " 512"), errNoStatus},
		{"combined", plain + "x", errNoStatus},
		{"combined", plain + "99999999999999999", errNoStatus},
		{"json", plain, errNotJSON},
		{"json", `{"ts":1741608000,"status":200,"size":12`, errNotJSON},
		{"json size=n", `{"ts":1741608000,"status":200,"method":"GET"}`, errNoSizeName},
		{"json", `{"size":-5}`, errSize},
		{"json", `{"size":5,"time":"noon"}`, errTime},
		{"haproxy", plain, errTemplate},
		{"haproxy", "Mar 10 12:00:00 lb haproxy[1]: Connect from 192.0.2.1:5 to 192.0.2.2:80 (www/HTTP)", errTemplate},
		{"w3c", "2025-03-10 12:00:00 200", errNoHeader},
		{nginxMain, plain, errTemplate},
	} {
		require.ErrorIs(t, parser(t, c.format).Parse([]byte(c.line), new(Entry)), c.want, c.line)
	}
}

func TestBadFormats(t *testing.T) {
	for _, c := range []struct {
		format string
		need   Need
		want   string
	}{
		{"apache", Need{}, "is not auto, combined, json"},
		{"100% $nothing", Need{}, "no variable that tells of a request"},
		{"$status $bytes_sent", Need{Host: true}, "tag vhost: add $host"},
		{"%t %b", Need{Status: true}, "tag code: add %>s"},
		{"%ci [%tr] %ST %B", Need{Path: true}, "routes and exclusions: add %HU or %HP"},
		{"$host $request$bytes_sent", Need{}, "nothing separates"},
		{"$host $uri$bytes_sent", Need{}, "nothing separates $bytes_sent from $uri"},
		{"json bytes=n", Need{}, `"bytes=n" must be one of`},
		{"json duration=took:days", Need{}, `"duration=took:days" must be`},
		{"auto", Need{Fields: []string{"$ssl_cipher"}}, `no built-in format has the field "$ssl_cipher"`},
		{"combined", Need{Fields: []string{"backend"}}, `combined has no field "backend"`},
		{"json", Need{Fields: []string{"$status"}}, `json has no field "$status"`},
		{"haproxy", Need{Fields: []string{"bakend"}}, `no field "bakend"`},
		{nginxMain, Need{Fields: []string{"host"}}, `no field "host"`},
		{apacheVhost, Need{Fields: []string{"%{Cookie}i"}}, `no field "%{Cookie}i"`},
		{"w3c", Need{Fields: []string{""}}, `no field ""`},
	} {
		_, err := New(c.format, c.need)
		require.ErrorContains(t, err, c.want, c.format)
	}
}

func TestPiecesOfContainerLinesAreJoined(t *testing.T) {
	cut := strings.Index(plain, "200")
	for _, pieces := range [][]string{
		{"2025-03-10T12:00:09Z stdout P " + plain[:cut], "2025-03-10T12:00:09Z stderr F noise", "2025-03-10T12:00:09Z stdout F " + plain[cut:]},
		{`{"log":` + quote(plain[:cut]) + `,"stream":"stdout"}`, `{"log":"\n","stream":"stderr"}`, `{"log":` + quote(plain[cut:]+"\n") + `,"stream":"stdout"}`},
	} {
		p, e := parser(t, ""), new(Entry)
		require.ErrorIs(t, p.Parse([]byte(pieces[0]), e), ErrNoRequest)
		require.ErrorIs(t, p.Parse([]byte(pieces[1]), e), ErrNoRequest)
		require.NoError(t, p.Parse([]byte(pieces[2]), e))
		require.EqualValues(t, 512, e.Size)
	}
}

func FuzzClockAgreesWithTimeParse(f *testing.F) {
	f.Add(uint32(noon), int8(-14))
	f.Fuzz(func(t *testing.T, second uint32, quarters int8) {
		at := time.Unix(1e9+int64(second), 0).In(time.FixedZone("", int(quarters)%56*900))
		var c clock
		for _, layout := range []string{"02/Jan/2006:15:04:05 -0700", time.RFC3339, "2006-01-02 15:04:05.000-0700"} {
			text := at.Format(layout)
			got, length := c.readDate([]byte(text + "]"))
			require.Equal(t, []int64{at.Unix(), int64(len(text))}, []int64{got.secondAfter(0), int64(length)}, text)
		}
	})
}
