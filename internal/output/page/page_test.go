package page

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/show"
)

var (
	noon = time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)
	site = Site{Prefixes: []string{"web"}, Windows: window.Set{Lengths: []window.Length{60, 3600}}}
)

func parse(t *testing.T, defaults View, address string) View {
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	v, err := defaults.Parse(parsed.Query())
	require.NoError(t, err)
	return v
}

func host(name string, state show.State, requests, errors int64) show.Host {
	counts := &show.Requests{Amount: show.Amount{Sum: requests}, Sum5xx: errors}
	return show.Host{Row: show.Row{Name: name, Requests: counts}, State: state}
}

func fleetOf(hosts ...show.Host) show.Fleet {
	return show.Fleet{
		Time:    noon,
		Window:  "1m",
		Writers: []show.Writer{{}},
		Traffic: []show.Traffic{{Origin: "log", Hosts: hosts, Total: hosts[0].Row}},
	}
}

func partOf(v View, f show.Fleet) document.Part {
	return site.OfFleets(v, []Answer{{Fleet: f}}).Parts[0]
}

func TestAFilterFromAFlagCanBeTakenOff(t *testing.T) {
	flags := parse(t, View{}, "?where=zone%3Db&window=5m")
	v := parse(t, flags, "?compare=1m")
	require.Equal(t, []string{"--window", "5m", "--where", "zone=b", "--compare", "1m"}, v.flags())
	without := parse(t, flags, filterLinks(v)[0].URL)
	require.Equal(t, []string{"--window", "5m", "--compare", "1m"}, without.flags())
}

func TestAClickNeverWidensTheQuestion(t *testing.T) {
	v := parse(t, View{}, "?where=host%3Da&where=host%3Db&where=zone%3Dc")
	narrowed := parse(t, View{}, v.narrowed([]string{"host"}, []string{"b&c #d"}).URL())
	require.Equal(t, `zone=c and host="b&c #d"`, narrowed.Where.Sentence())
}

func TestAClickOnAChartLeadsToATimeThatIsKept(t *testing.T) {
	f := show.Fleet{Time: noon, Earliest: noon.Add(-5 * time.Minute)}
	p := fleetPart{site: &site, view: parse(t, View{}, "?window=1h&compare=2m"), fleet: &f}
	stepEnding := func(ago time.Duration) show.Span {
		return show.Span{From: noon.Add(-ago - 30*time.Second), To: noon.Add(-ago)}
	}
	require.Equal(t, "?at=2025-03-10T11%3A59%3A00Z&compare=2m&window=1h", p.viewOf(stepEnding(time.Minute)).URL())
	require.Equal(t, "?at=2025-03-10T11%3A30%3A00Z&window=1m", p.viewOf(stepEnding(30*time.Minute)).URL())
}

func TestTheVerdictIsGoodOnlyIfTroubleWouldHaveBeenSeen(t *testing.T) {
	silent := fleetOf(host("a", show.OK, 10, 0), host("b", show.Missing, 0, 0))
	silent.Missing = []show.Absence{{Host: "b", Reason: "silent"}}
	short := fleetOf(host("a", show.OK, 10, 0))
	short.Counters = []show.Counter{{Name: "requests", Windows: []show.Window{{Window: "1m", Missing: 1}}}}
	gated := fleetOf(host("a", show.OK, 10, 0))
	gated.Require = []question.Result{{Outcome: question.Fails}}
	rare := fleetOf(host("a", show.Errors, 1000, 2))
	failingRow := show.Row{Name: "/pay", Requests: &show.Requests{Amount: show.Amount{Sum: 2}, Sum5xx: 2, ErrorRatio: 1}}
	rare.Traffic[0].Tables = []show.Table{{By: "route", Rows: []show.Row{failingRow}}}

	for _, c := range []struct {
		query string
		fleet show.Fleet
		tone  document.Tone
		says  string
	}{
		{fleet: fleetOf(host("a", show.OK, 9, 0), host("b", show.Idle, 0, 0)), tone: document.Good, says: "is failing."},
		{fleet: fleetOf(host("a", show.Failing, 10, 5)), tone: document.Bad, says: "a is failing: 50.0%"},
		{fleet: fleetOf(host("a", show.Failing, 5, 5)), query: "?where=status%3D5xx", says: "some statuses"},
		{fleet: fleetOf(host("a", show.Idle, 0, 0)), says: "no request"},
		{fleet: fleetOf(host("a", show.Unknown, 0, 0)), says: "a part of this question"},
		{fleet: silent, tone: document.Bad, says: "Missing: b (silent)."},
		{fleet: short, tone: document.Warning, says: "incomplete"},
		{fleet: gated, tone: document.Warning, says: "required"},
		{fleet: rare, tone: document.Bad, says: "The route /pay is failing"},
	} {
		part := partOf(parse(t, View{}, c.query), c.fleet)
		require.Contains(t, part.Verdict, c.says)
		require.Equal(t, c.tone, part.Tone, part.Verdict)
	}
	hosts := partOf(View{}, silent).Sections[0].Shelves[0].Tables[0]
	require.Equal(t, noNumber, hosts.Rows[1].Cells[2].Text, "a silent host has not served 0")
}

func TestTheRestOfATableIsOneClickAway(t *testing.T) {
	var hosts []show.Host
	for i := range 1000 {
		hosts = append(hosts, host(fmt.Sprint("web-", i), show.OK, 10, 0))
	}
	hostTable := func(v View) document.Table { return partOf(v, fleetOf(hosts...)).Sections[0].Shelves[0].Tables[0] }
	first := hostTable(View{})
	require.Len(t, first.Rows, firstRows)
	require.Len(t, hostTable(parse(t, View{}, first.More.URL)).Rows, len(hosts))
}

func TestNamesStayTextInChartsAndTables(t *testing.T) {
	const name = "</title></svg><b>\u202e"
	f := fleetOf(host(name, show.Failing, 10, 5))
	step := show.CounterStep{Span: show.Span{From: noon.Add(-time.Minute), To: noon, Seconds: 60}}
	f.Counters = []show.Counter{{Name: name, Windows: []show.Window{{Window: "1m"}}, Timeline: []show.CounterStep{step}}}
	var html strings.Builder
	require.NoError(t, site.OfFleets(View{}, []Answer{{Fleet: f}}).Write(&html))
	require.Contains(t, html.String(), "<h3>&lt;/title&gt;&lt;/svg&gt;&lt;b&gt; </h3>")
	require.NotContains(t, html.String(), "</svg><b>")
}
