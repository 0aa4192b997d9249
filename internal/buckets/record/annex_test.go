package record

import (
	"encoding/base64"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// What the files in testdata/annex1 hold. They never change either.
var (
	latencyID = PageID{Kind: Latency, Width: 60, Start: 1741608000}
	timed     = []Column{{Series: "requests\x00route\x00/a"}, {Series: "requests"}}
)

func annexedHead() *Head {
	h := v1Head
	h.Annex = Annex{
		Retired: true, Unreadable: true, Joined: 1741600000, RefilledAt: 1741608001, FoldedBefore: 1741600060,
		SummariesFrom: [2]int64{1741607960, 1741604100}, Off: 1 << Top,
		Abilities: []Ability{
			{Topic: Sizes, Active: true},
			{Topic: Topic{Kind: Latency, Counter: "requests"}.Within(3e8), Since: 1741600001, Active: true},
			{Topic: Topic{}.ByTags("n\x00a\x00x\x00b\x00y")},
		},
	}
	h.Pages = append(slices.Clone(h.Pages), PageRef{Folds.PageAt(1, 1741608000), 5}, PageRef{latencyID, 6}, PageRef{Top.PageAt(10, 1741608010), 7}, PageRef{PageID{Kind: Notes, Width: 1}, 8})
	return &h
}

func TestAnnexAndOtherPagesAreReadAndWritten(t *testing.T) {
	read := func(name string) []byte {
		raw, err := os.ReadFile("testdata/annex1/" + name)
		require.NoError(t, err)
		return raw
	}
	var head Head
	require.NoError(t, head.Decode(read("head")))
	require.Equal(t, annexedHead(), &head)
	require.Equal(t, read("head"), head.Encode())

	page, err := DecodePage(read("summaries"))
	require.NoError(t, err)
	columns, err := page.Columns()
	require.NoError(t, err)
	require.Equal(t, timed, columns)
	var summaries []string
	for _, encoded := range page.Summaries() {
		summaries = append(summaries, string(encoded))
	}
	require.Equal(t, []string{"first", ""}, summaries)
	require.Equal(t, page.Encode(), SummaryPage(0xabc, latencyID, 6, timed, func(to []byte, i int) []byte { return append(to, summaries[i]...) }).Encode())
	require.Equal(t, "tc~pabc.60.1741608000.0.2", PageName(page.Writer, page.ID))

	require.Equal(t, read("notes"), TextPage(0xabc, Notes, 0, 8, []byte("{}")).Encode())
}

func TestWhatALaterReleaseAddsToAnAnnexIsSkipped(t *testing.T) {
	want := annexedHead()
	line := want.annexLine(want.Pages[2:])
	sections, err := base64.RawStdEncoding.DecodeString(line[len(annexLead):])
	require.NoError(t, err)
	later, pages := encoder(sections), encoder{}
	later.count(99)
	later.text("a new section")
	pages.count(77)
	pages.refs([]PageRef{{PageID{Width: 7}, 1}})
	later.count(pagesSection)
	later.text(string(pages))

	sent := v1Head
	sent.Keys += annexLead + base64.RawStdEncoding.EncodeToString(later) + "\n"
	var got Head
	require.NoError(t, got.Decode(sent.Encode()))
	require.Equal(t, want, &got)
}

// describedHead is what testdata/annex2/head holds.
func describedHead() *Head {
	h := annexedHead()
	h.Origin, h.Source, h.Retired = App, "statsd udp://127.0.0.1:8125", false
	h.Labels = Labels{{Name: "track", Value: "canary"}, {Name: "zone", Value: "b"}}
	h.Health = []HealthField{{Name: "values_refused", Value: 3}}
	h.Exclusion = NewExclusion([]string{"/ready", "/health"})
	return h
}

func TestLabelsHealthExclusionAndSourceAreReadAndWritten(t *testing.T) {
	raw, err := os.ReadFile("testdata/annex2/head")
	require.NoError(t, err)
	var head Head
	require.NoError(t, head.Decode(raw))
	require.Equal(t, describedHead(), &head)
	require.Equal(t, raw, head.Encode())
	require.True(t, head.Stopped && head.Returns() && head.Member(1).Returns())
	require.False(t, head.Finished())
}

func TestFirstReleaseIsTranslatedAndStaysItselfWhenRetired(t *testing.T) {
	var log Head
	require.NoError(t, log.Decode(fixture(t, "head")))
	log.Retired = true
	require.NoError(t, log.Decode(log.Encode()))
	require.True(t, log.FoldsUnmarked)
	key := series.Key("n")
	for topic, lacks := range map[Topic]bool{
		Sizes: false, Routing(1): true, {Kind: Latency, Counter: "requests"}: true,
		Topic{}.ByTags(key.With("code", "200").With("vhost", "a")): false,
		Topic{}.ByTags(key.With("code", "200").With("route", "/")): true,
	} {
		require.Equal(t, lacks, log.Lacks(topic, 0), topic)
	}

	service := v1Head
	service.Origin = App
	var app Head
	require.NoError(t, app.Decode(service.Encode()))
	require.Equal(t, []Ability{{Topic: Topic{Kind: Latency, Counter: "requests"}, Since: Never, Assumed: true}}, app.Abilities)
}

func TestUnknownOriginOrKindIsTakenForNoOther(t *testing.T) {
	later := annexedHead()
	later.Origin = 9
	var head Head
	require.NoError(t, head.Decode(later.Encode()))
	require.Equal(t, Origin(9), head.Origin)
	require.False(t, head.Origin.Known())
	require.Equal(t, Never, head.Kept(77, 1))

	_, err := DecodePage(SummaryPage(1, PageID{Kind: 77, Width: 1}, 1, nil, nil).Encode())
	require.ErrorIs(t, err, ErrNewer)
}

func TestExclusionsDifferOnlyInTheirPatterns(t *testing.T) {
	both := NewExclusion([]string{"/a", "/b"})
	require.Equal(t, both.Checksum, NewExclusion([]string{"/b", "/a", "/b"}).Checksum)
	require.NotEqual(t, both.Checksum, NewExclusion(nil).Checksum)
	require.True(t, both.Stated)
	require.True(t, NewExclusion(nil).Stated, "unlike an earlier release, which does not say")
}
