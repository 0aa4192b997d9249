package inquiry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

func TestAStatusThatIsNoClassMayBeMeantForAKeysTag(t *testing.T) {
	askLogs := func(keyTags ...string) error {
		in := &Inquiry{fleet: Fleet{KeyTags: keyTags}}
		in.Window = 60
		in.Where = question.Filter{question.Is(question.Status, "paid")}
		_, err := sums.NewTally(in.Query(record.Log, 0), coverage.Fleet{}, 10)
		return err
	}
	require.ErrorContains(t, askLogs("shop"), "a status is a class")
	require.NoError(t, askLogs("shop", "status"))
}
