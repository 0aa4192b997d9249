package keyledger

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/testbed/simcache"
)

const noon = 1741608000

// testdata/v1 never changes: a new format gets a folder of its own. Each file is a record, named
// as its key goes on after "tc~". The reporter that wrote them had sampled from 11:59:50 to 12:00:10.
// At 11:59:55 web_orders was up from 100 to 130 and web_sales_se from 5 to 12. At 12:00:03 they were 140 and 11.
func TestRecordsOfFormat1AreRead(t *testing.T) {
	now := time.Unix(noon+10, 0)
	server := simcache.New(func() time.Time { return now })
	files, err := filepath.Glob("testdata/v1/*")
	require.NoError(t, err)
	for _, file := range files {
		raw, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, server.Set(t.Context(), "tc~"+filepath.Base(file), raw, time.Hour))
	}
	cache := &fleetcache.Cache{Prefix: "web", Servers: []fleetcache.Server{server}, Log: warn.New(func(warning string) { t.Error(warning) })}
	shared := NewShared(cache, window.Set{Lengths: []window.Length{5, 10, 60}}, 10)
	totals, err := shared.Totals(t.Context(), now)
	require.NoError(t, err)
	var got []string
	for _, total := range totals {
		got = append(got, fmt.Sprintf("%s %s %v: %d in %d s, missing=%d",
			total.Prefix, strings.ReplaceAll(string(total.Series), "\x00", " "), total.Window, total.Sum(), total.Seconds, total.Missing))
	}
	require.Equal(t, []string{
		"web orders 5s: 0 in 5 s, missing=0", "web orders 10s: 10 in 10 s, missing=0", "web orders 1m: 40 in 20 s, missing=0",
		"web sales 5s: 0 in 5 s, missing=0", "web sales 10s: 0 in 10 s, missing=1", "web sales 1m: 7 in 20 s, missing=1",
		"web sales country se 5s: 0 in 5 s, missing=0", "web sales country se 10s: 0 in 10 s, missing=1", "web sales country se 1m: 7 in 20 s, missing=1",
	}, got)

	const template = "web sales_{country} template"
	require.Equal(t, &Ledger{
		PerServer: PerServer[Reading]{
			Nonces: map[string]string{"127.0.0.1:11211": "example"},
			ByNonce: map[string]map[string]Reading{"example": {
				"web orders": {Value: 140, Second: noon + 10}, "web sales_se": {Value: 11, Second: noon + 10}, template: {Second: noon + 10},
			}},
		},
		Servers: []string{"127.0.0.1:11211"},
		Entries: map[string]*Entry{
			"web orders": {Series: "web orders", Began: noon - 10},
			"web sales_se": {
				Series: series.Key("web sales").With("country", "se"), Began: noon - 10, Seen: noon + 10,
				Gaps: Gaps{Lost: []window.Range{{From: noon + 2, To: noon + 3}}},
			},
			template: {Series: "web sales", Began: noon - 10, Searched: noon + 10, Due: noon + 20},
		},
	}, shared.chosen[0].history.Ledger)
}

func TestALedgerOfANewerFormatIsRefused(t *testing.T) {
	text := string(New(nil).Encode())
	_, err := Decode([]byte(text))
	require.NoError(t, err)
	_, err = Decode([]byte(strings.Replace(text, `"format":1`, `"format":2`, 1)))
	require.ErrorIs(t, err, record.ErrNewer)
}
