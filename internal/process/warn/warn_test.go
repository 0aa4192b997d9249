package warn

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRepeatsAreCountedAndShownOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown []string
		log := New(func(message string) { shown = append(shown, message) })
		for i := range 90 {
			log.Warn("a", errors.New("at\n\x1b"+strconv.Itoa(i)))
			time.Sleep(time.Second)
		}
		require.Equal(t, []string{"at  0", "at  60"}, shown)
		for i := range 1000 {
			log.Warn(strconv.Itoa(i), errors.New("many"))
		}
		require.Len(t, shown, 1+maxTopics)
		require.EqualValues(t, 1090, log.Count())
	})
}
