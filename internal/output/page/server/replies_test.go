package server

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/output/page"
)

func TestThoseWhoAskTheSameShareAReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplies(t.Context())
		var made atomic.Int64
		produce := func(context.Context) reply {
			time.Sleep(time.Second)
			return reply{status: int(made.Add(1))}
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := r.get(impatient, "same", produce)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		for range 2 * maxPending {
			got, err := r.get(t.Context(), "same", produce)
			require.NoError(t, err)
			require.Equal(t, 1, got.status)
		}

		time.Sleep(2 * replyLife)
		got, err := r.get(t.Context(), "same", produce)
		require.NoError(t, err)
		require.Equal(t, 2, got.status)
	})
}

func TestQuestionsAreBoundedInNumberAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplies(t.Context())
		var begun atomic.Int64
		hang := func(ctx context.Context) reply {
			begun.Add(1)
			<-ctx.Done()
			return reply{}
		}
		for i := range maxPending {
			_, err := r.join(fmt.Sprint(i), hang)
			assert.NoError(t, err)
		}
		synctest.Wait()
		require.EqualValues(t, maxRunning, begun.Load())
		_, err := r.get(t.Context(), "one more", hang)
		require.ErrorIs(t, err, page.ErrBusy)

		time.Sleep(answerTimeout + time.Second)
		_, err = r.get(t.Context(), "one more", func(context.Context) reply { return reply{} })
		require.NoError(t, err)
	})
}

func TestAPanicFailsOnlyItsOwnAnswer(t *testing.T) {
	r := newReplies(t.Context())
	for i := range maxRunning + 1 {
		_, err := r.get(t.Context(), fmt.Sprint(i), func(context.Context) reply { panic("broken") })
		require.ErrorContains(t, err, "broken")
	}
}
