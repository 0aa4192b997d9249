package record

import (
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// What the files in testdata/v1 hold. They never change: a new format gets a
// folder of its own.
var (
	v1PageID  = PageID{Width: 1, Start: 1741608000}
	v1Columns = []Column{{"requests\x00vhost\x00a.example", 2}, {"bytes", 0}, {"requests\x00vhost\x00a.example", 5}}
	v1Cells   = []cell{{0, 0, 7}, {0, 2, 1}, {59, 1, 5_000_000_000}}
	v1Roster  = []Member{{0xabc, Log, 0x1d8b1d0c, 1741600000e9, 1741608050}, {0xafc, App, 7, 0, 1741608001}}
	v1Head    = Head{
		Writer: 0xabc, Origin: Log, Host: "web-01", Software: "1.0.0",
		Version: 1741608060e9, StartedNano: 1741600000e9, BeatMilli: 1741608060_002,
		Began: 1741600000, Through: 1741608060, LostBefore: 1741600005, KeptFrom: [2]int64{1741604100, Never}, Stopped: true,
		Counters:  []Counter{{"requests", true}, {"bytes", false}},
		Pages:     []PageRef{{v1PageID, 1741608060e9}, {PageID{60, 1741608000, 1, Counts}, 1741608059e9}},
		Annex:     Annex{FoldsUnmarked: true},
		Candidacy: Candidacy{Rank: 1741600000e9, Reporting: true, Windows: []window.Length{60, 3600}, Keys: "SHOP orders\n"},
	}
)

type cell struct {
	Row, Column int
	N           int64
}

func fixture(t testing.TB, name string) []byte {
	raw, err := os.ReadFile("testdata/v1/" + name)
	require.NoError(t, err)
	return raw
}

func cellsOf(p *Page) (cells []cell) {
	for row := range Rows {
		counts := make([]int64, p.Width())
		p.Row(row).AddTo(counts)
		for column, n := range counts {
			if n != 0 {
				cells = append(cells, cell{row, column, n})
			}
		}
	}
	return cells
}

func v1Page() *Page {
	d := NewPageBuilder(0xabc, v1PageID)
	for _, c := range v1Columns {
		d.AddColumn(c)
	}
	for _, c := range v1Cells {
		amounts := make([]int64, d.Width())
		amounts[c.Column] = c.N
		d.Add(c.Row, amounts)
	}
	return d.Build(1741608060e9)
}

func TestFormat1IsStillRead(t *testing.T) {
	var head Head
	require.NoError(t, head.Decode(fixture(t, "head")))
	translated := v1Head
	translated.translateFirstRelease()
	require.Equal(t, translated, head)
	require.Equal(t, fixture(t, "head"), head.Encode())

	members, err := DecodeRoster(fixture(t, "roster"))
	require.NoError(t, err)
	require.Equal(t, v1Roster, members)

	page, err := DecodePage(fixture(t, "page"))
	require.NoError(t, err)
	columns, err := page.Columns()
	require.NoError(t, err)
	require.Equal(t, v1Columns, columns)
	require.Equal(t, v1Cells, cellsOf(page))
	require.Equal(t, v1Head.Pages[0], PageRef{page.ID, page.Version})

	require.Equal(t, []string{"tc~r60", "tc~habc", "tc~pabc.1.1741608000.0", "tc~n"},
		[]string{RosterName(head.Writer.Shard()), HeadName(head.Writer), PageName(head.Writer, page.ID), NonceName})
}

func TestFormat1IsWhatIsWritten(t *testing.T) {
	require.Equal(t, fixture(t, "head"), v1Head.Encode())
	require.Equal(t, fixture(t, "roster"), EncodeRoster(v1Roster))
	require.Equal(t, fixture(t, "page"), v1Page().Encode())
}

func TestDamageIsNoticed(t *testing.T) {
	for name, decode := range map[string]func([]byte) error{
		"head":   new(Head).Decode,
		"page":   func(raw []byte) error { _, err := DecodePage(raw); return err },
		"roster": func(raw []byte) error { _, err := DecodeRoster(raw); return err },
	} {
		raw := fixture(t, name)
		for i := range raw {
			require.Error(t, decode(raw[:i]), name)
			changed := slices.Clone(raw)
			changed[i] ^= 0x10
			require.Error(t, decode(changed), name)
		}
		raw[3]++
		require.ErrorIs(t, decode(raw), ErrNewer)
	}
}

func TestFullestPageFitsInAnItem(t *testing.T) {
	for _, padding := range []int{0, 250} {
		d := NewPageBuilder(1, v1PageID)
		for i := 0; ; i++ {
			c := Column{Series: series.Key(strconv.Itoa(i) + strings.Repeat("x", padding))}
			if !d.HasRoom(c) {
				break
			}
			d.AddColumn(c)
		}
		for row := range Rows {
			d.Add(row, slices.Repeat([]int64{math.MaxInt64}, d.Width()))
			d.Add(row, slices.Repeat([]int64{1}, d.Width()))
		}
		page := d.Build(1)
		require.InDelta(t, MaxBytes, page.Size(), 15_000)
		require.EqualValues(t, int64(math.MaxInt64), cellsOf(page)[0].N)
	}
}

// FuzzDecode gives its input a right checksum, to reach the code behind it.
func FuzzDecode(f *testing.F) {
	for _, name := range []string{"head", "page", "roster"} {
		raw := fixture(f, name)
		f.Add(raw[:len(raw)-4])
	}
	for _, raw := range [][]byte{annexedHead().Encode(), describedHead().Encode(), SummaryPage(1, latencyID, 1, timed, func(to []byte, _ int) []byte { return append(to, 1) }).Encode()} {
		f.Add(raw[:len(raw)-4])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		raw := encoder(slices.Clone(body)).finish()
		if head := new(Head); head.Decode(raw) == nil {
			again := new(Head)
			require.NoError(t, again.Decode(head.Encode()))
			require.Equal(t, head.Encode(), again.Encode())
		}
		if members, err := DecodeRoster(raw); err == nil {
			require.Less(t, len(members), len(raw))
		}
		if page, err := DecodePage(raw); err == nil {
			require.Equal(t, raw, page.Encode())
			for _, cell := range cellsOf(page) {
				require.Positive(t, cell.N)
			}
			for i := range page.Summaries() {
				require.Less(t, i, page.Width())
			}
			if columns, err := page.Columns(); err == nil {
				for _, c := range columns {
					require.True(t, c.Series.Valid() && c.Class < series.Classes)
				}
			}
		}
	})
}
