package report

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/question"
)

func TestADayIsAsLongAsTheClocksMakeIt(t *testing.T) {
	for _, c := range []struct {
		zone, day, next string
		length          time.Duration
		hours           int
	}{
		{"Europe/Berlin", "2025-03-30", "2025-03-31", 23 * time.Hour, 23},
		{"Europe/Berlin", "2025-10-26", "2025-10-27", 25 * time.Hour, 25},
		{"America/Santiago", "2025-09-07", "2025-09-08", 23 * time.Hour, 23}, // it has no midnight
		{"America/Havana", "2025-11-02", "2025-11-03", 25 * time.Hour, 25},   // it has two
		{"Australia/Lord_Howe", "2025-04-06", "2025-04-07", 24*time.Hour + 30*time.Minute, 25},
	} {
		days, err := NewCalendar(c.zone, "Day")
		require.NoError(t, err)
		from, err := days.Parse(c.day)
		require.NoError(t, err)
		to, err := days.Parse(c.next)
		require.NoError(t, err)
		require.Equal(t, c.length, time.Duration(to-from)*time.Second, c)

		hours, labels := Calendar{Zone: days.Zone, Per: Hour}, map[string]bool{}
		for second := from - minute; second <= to; second += minute {
			inside := second >= from && second < to
			require.Equal(t, inside, days.label(days.period(second)) == c.day, "%v at %v", c, days.at(second))
			if inside {
				labels[hours.label(hours.period(second))] = true
			}
		}
		require.Len(t, labels, c.hours, c)
	}
}

func TestCSVHasNoFormulaInItsTitlesOrCells(t *testing.T) {
	for value, want := range map[string]string{
		"a-b=c": "a-b=c", "=1": "'=1", "＝1": "'＝1", `"=1`: `'"=1`, "=a;+b; @c": "'=a;'+b;' @c",
	} {
		r := Report{Question: question.Question{By: []string{value}}, Rows: []Row{{Tags: map[string]string{value: value}}}}
		var out strings.Builder
		require.NoError(t, r.WriteCSV(&out))
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		require.NoError(t, err)
		require.Equal(t, []string{want, want}, []string{rows[0][0], rows[1][0]})
	}
}

func TestARowIsMarkedIfSomeOfItWasFolded(t *testing.T) {
	table := newTable(&plan{Config: Config{Question: question.Question{By: []string{"vhost"}}, MaxSeries: 2}})
	for _, requests := range []map[string]int{{"a": 5, "c": 4, "b": 1}, {"a": 50, "b": 40}} {
		for vhost, n := range requests {
			for range n {
				table.addRequest([]byte(vhost), &request{duration: noDuration})
			}
		}
		table.finish()
	}
	var got []string
	for _, row := range table.rows(true) {
		got = append(got, fmt.Sprintf("%s %d %t", row.Tags["vhost"], row.Requests, row.PartlyFolded))
	}
	require.Equal(t, []string{"a 55 false", "b 40 true", "other 5 false"}, got)
	require.Len(t, table.warnings(), 2)
}

func TestMoreMinutesThanRowsAreRefused(t *testing.T) {
	tally := newTally(&plan{Config: Config{Per: Minute}}, Span{})
	for i := range int64(maxRows + 2) {
		if i == maxRows {
			require.NoError(t, tally.check())
		}
		tally.table.add(&selection{requests: []request{{second: i * minute, duration: noDuration}}})
	}
	require.ErrorContains(t, tally.check(), "longer --per")
}
