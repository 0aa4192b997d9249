package record

import (
	"encoding/base64"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// What the files in testdata/annex1 hold. They never change either.
var (
	latencyID = PageID{Kind: Latency, Width: 60, Start: 1741608000}
	timed     = []Column{{Series: "requests\x00route\x00/a"}, {Series: "requests"}}
)

func annexedHead() *Head {
	h := v1Head
	h.Annex = Annex{
		Annexed: true, Retired: true, Unreadable: true, Joined: 1741600000, RefilledAt: 1741608001, BlurredBefore: 1741600060,
		SummariesFrom: [2]int64{1741607960, 1741604100}, Off: 1 << Top,
		Abilities: []Ability{{Sizes, 0, true}, {Topic{Kind: Latency, Counter: "requests"}.Within(3e8), 1741600001, true}, {Topic{}.ByTags("n\x00a\x00x\x00b\x00y"), 0, false}},
	}
	h.Pages = append(slices.Clone(h.Pages), PageRef{Folds.PageAt(1, 1741608000), 5}, PageRef{latencyID, 6}, PageRef{Top.PageAt(10, 1741608010), 7}, PageRef{NotesID, 8})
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

	require.Equal(t, read("notes"), NotesPage(0xabc, 8, []byte("{}")).Encode())
}

func TestWhatALaterReleaseAddsToAnAnnexIsSkipped(t *testing.T) {
	want := annexedHead()
	line := want.line(want.Pages[2:])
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
