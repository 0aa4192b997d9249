package logformat

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The lines are written by date, which has the C library's conversions as Apache does.
func TestLayoutsAreReadAsStrftimeWritesThem(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	inZone(t, berlin)

	random := rand.New(rand.NewPCG(1, 0))
	var seconds []int64
	var input strings.Builder
	for len(seconds) < 500 {
		second := noon + random.Int64N(10*365*86400)
		if at := time.Unix(second, 0); at.Month() != time.October || at.Hour() != 2 { // that hour may come twice
			seconds = append(seconds, second)
			fmt.Fprintf(&input, "@%d\n", second)
		}
	}

	// A | stands between two directives, and a ~ for some other field between them.
	for _, layout := range []string{
		"%Y/%m/%d %H:%M:%S %z", "%FT%T%:z", "%Y%m%d%H%M%S", "%d.%m.%y %k:%M:%S", "%c", "%x %X", "%D %r", "%s",
		"%a, %d %b %Y %T %Z", "%A %B %e %Y %l:%M:%S %P", "%-d/%-m/%Y %-H:%-M:%-S", "%_d %^b %C%y %R:%S",
		"%Y-%j %T", "%G-W%V-%u %T", "%Y %U %w %T", "%Y %W %a %T", "%h %Od %EY%t%T 100%%",
		"%Y-%m-%d| |%T| |%z", "%T|~|%d/%b/%Y", "%Y||%m||%d|-|%H|:|%M|:|%S|~|%Z",
	} {
		format := "%h %{" + layout + "}t %>s"
		written := "+::1 " + layout + " 200"
		for strings.Contains(format, "|") {
			format = strings.Replace(strings.Replace(format, "|", "}t", 1), "|", "%{", 1)
		}
		format = strings.ReplaceAll(format, "~", " %m ")
		written = strings.NewReplacer("|", "", "~", " GET ").Replace(written)

		date := exec.Command("date", "-f", "-", written)
		date.Env = []string{"TZ=Europe/Berlin", "LC_ALL=C"}
		date.Stdin = strings.NewReader(input.String())
		out, err := date.Output()
		require.NoError(t, err)

		p := newParser(t, format, Need{})
		require.NoError(t, p.format.TimeError(), format)
		lines := strings.Split(string(out), "\n")
		for i, want := range seconds {
			_, e := readLast(t, p, lines[i])
			require.Equal(t, want, e.Second, "%s: %s", format, lines[i])
		}
	}
}

var layouts = []struct{ format, line string }{
	{`%START_TIME(%Y/%m/%dT%H:%M:%S%z %s)% %RESPONSE_CODE%`, `2025/03/10T12:00:00+0000 1741608000 200`},
	{`%START_TIME(%d/%b/%Y:%T.%6f)% %RESPONSE_CODE%`, `10/Mar/2025:12:00:00.123456 200`},
	{`%START_TIME(%Y-%m-%d%ET%H:%M:%E3S%Ez)% %RESPONSE_CODE%`, `2025-03-10T12:00:00.123+00:00 200`},
	{`%START_TIME(%E4Y-%m-%d %H:%M:%E*S%E*z)% %RESPONSE_CODE%`, `2025-03-10 12:00:00+00:00:00 200`},
	{`%START_TIME(%F)% %RESPONSE_CODE% %START_TIME(%T.%f)%`, `2025-03-10 200 12:00:00.123456789`},
	{`%START_TIME_LOCAL(%F %T)% %RESPONSE_CODE%`, `2025-03-10 13:00:00 200`},
	{`%START_TIME(%s%3f)% %RESPONSE_CODE%`, `1741608000123 200`},
	{`%{sec}t%{msec_frac}t %>s`, `1741608000123 200`},
	{`%{end:usec}t %>s`, `1741608000123456 200`},
	{`%{%F %T %Z}t %>s`, `2025-03-10 08:00:00 EDT 200`},
	{`%{%F %T %Z}t %>s`, `2025-03-10 09:00:00 -03 200`},
	{`%{%F %T %Z}t %>s`, `2025-03-10 13:00:00 OURS 200`},
	{`%{%F %T %z %Z}t %>s`, `2025-03-10 17:30:00 +0530 IST 200`},
	{`%{%b %e}t %h %t %>s`, `Mar 10 ::1 ` + stamp + ` 200`},
	{`%{dd/MMM/yyyy:hh:mm:ss a Z}t %s`, `10/Mar/2025:01:00:00 PM +0100 200`},
	{`$date_gmt $status`, `Monday, 10-Mar-2025 12:00:00 GMT 200`},
}

func TestServersOwnLayouts(t *testing.T) {
	inZone(t, time.FixedZone("OURS", 3600))
	for _, c := range layouts {
		_, e := readLast(t, newParser(t, c.format, Need{}), c.line)
		assert.Equal(t, []int64{noon, 200}, []int64{e.Second, int64(e.Status)}, c.format)
	}
	err := newParser(t, `%{%F %T %Z}t %>s`, Need{}).Parse([]byte(`2025-03-10 17:30:00 IST 200`), new(Entry))
	require.ErrorIs(t, err, errZoneName)
}

func TestATimeThatCannotBeReadIsAnError(t *testing.T) {
	for format, line := range map[string]string{
		`%{%T}t %>s %b`:                                    `12:00:00 200 15`,
		`%{%b %d %T}t %>s %b`:                              `Mar 10 12:00:00 200 15`,
		`%{%F %R}t %>s %b`:                                 `2025-03-10 12:00 200 15`,
		`%{%F %I:%M:%S}t %>s %b`:                           `2025-03-10 12:00:00 200 15`,
		`%{%F %T %Q}t %>s %b`:                              `2025-03-10 12:00:00 %Q 200 15`,
		`%{begin:%F}t %{end:%T}t %>s %b`:                   `2025-03-10 12:00:00 200 15`,
		`%START_TIME(%H:%M)% %RESPONSE_CODE% %BYTES_SENT%`: `12:00 200 15`,
	} {
		p := newParser(t, format, Need{})
		require.ErrorContains(t, p.format.TimeError(), strings.Fields(format)[0])
		_, e := readLast(t, p, line)
		assert.Equal(t, []int64{0, 200, 15}, []int64{e.Second, int64(e.Status), e.Size}, format)
	}
	require.NoError(t, newParser(t, `%>s %b`, Need{}).format.TimeError())
}
