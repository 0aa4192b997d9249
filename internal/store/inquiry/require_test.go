package inquiry

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

func TestAGateAddsUpTheSeriesOfAKeyThatPassItsFilter(t *testing.T) {
	total := func(key series.Key, sum int64, missing int) sums.Total {
		total := sums.Total{Series: key}
		total.ByClass[0] = sum
		total.Seconds = 60
		total.Missing = missing
		return total
	}
	paid := series.Key("paid")
	keys := []sums.Total{
		total(paid, 70, 0),
		total(paid.With("country", "de"), 10, 0),
		total(paid.With("country", "no"), 20, 1),
		total(paid.With("country", "se"), 40, 0),
	}
	for where, want := range map[string]string{
		"counter=paid":                       "requests<45 fails: requests is 70",
		"counter=paid country=se":            "requests<45 holds: requests is 40",
		"counter=paid country=se country=de": "requests<45 fails: requests is 50",
		"counter!=other country!=no":         "requests<45 fails: requests is 50",
		"counter=paid country!=se":           "requests<45 cannot be told: requests is 30, but it may be wrong (missing=1)",
	} {
		var q question.Question
		require.NoError(t, q.Set("require", "requests<45"))
		for condition := range strings.FieldsSeq(where) {
			require.NoError(t, q.Set("where", condition))
		}
		in := &Inquiry{Question: q}
		var passing []sums.Total
		for _, key := range keys {
			if in.PassesKey(key.Series) {
				passing = append(passing, key)
			}
		}
		results := in.Check(nil, passing)
		require.Len(t, results, 1, where)
		require.Equal(t, want, results[0].String(), where)
	}
}
