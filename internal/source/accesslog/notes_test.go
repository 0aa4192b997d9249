package accesslog

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// notesOf returns the notes on so many logs that were all read to their ends in a second.
func notesOf(logs int, second int64) notes {
	n := notes{Lag: 1, Periods: []sequence{{Length: 3600, MaxSeries: 10, Began: 7200, Open: 7200, Kept: 7200}}}
	n.Patterns = map[string]int64{"/log/*.log": 5}
	n.Unsearched = map[string]int64{"/log/0.log": 9000}
	for i := range logs {
		path := fmt.Sprintf("/log/%d.log", i)
		n.Files = append(n.Files, follow.Position{
			Pattern: "/log/*.log", Name: path, Path: path, Inode: uint64(i), Head: 1, Offset: 10, Drained: second, Current: second,
		})
	}
	n.Files[0].Current = 9000
	return n
}

func requireSameNotes(t *testing.T, want notes, parts [][]byte) {
	got, err := decodeNotes(parts)
	require.NoError(t, err)
	require.ElementsMatch(t, want.Files, got.Files)
	require.Equal(t, want.Patterns, got.Patterns)
	require.Equal(t, want.Unsearched, got.Unsearched)
	require.Equal(t, want.Periods, got.Periods)
	require.Equal(t, want.Lag, got.Lag)
}

func TestNotesOfAFewLogsStayInOnePart(t *testing.T) {
	parts := notesOf(60, 10_000).encode()
	require.Len(t, parts, 1)
	require.Contains(t, string(parts[0]), `"format":1`)
	requireSameNotes(t, notesOf(60, 10_000), parts)
}

func TestOnlyThePartOfABusyLogChanges(t *testing.T) {
	before := notesOf(2000, 10_000).encode()
	later := notesOf(2000, 10_001)
	later.Files[7].Offset += 100
	after := later.encode()

	var changed []int
	for i := range after {
		if !bytes.Equal(before[i], after[i]) {
			changed = append(changed, len(after[i]))
		}
	}
	require.Len(t, changed, 2, "the first part, and the log's")
	require.Less(t, changed[0]+changed[1], 10_000)
	requireSameNotes(t, later, after)

	_, err := decodeNotes(after[:len(after)-1])
	require.ErrorIs(t, err, errPartsLacking)
}

// The fixture has a part on each line.
func TestStoredSplitNotesOpen(t *testing.T) {
	text, err := os.ReadFile("testdata/notes-format2")
	require.NoError(t, err)
	requireSameNotes(t, notesOf(70, 10_000), bytes.Split(bytes.TrimSpace(text), []byte("\n")))
}

func TestNoDelayIsAdvisedThatWouldBeRefused(t *testing.T) {
	require.ErrorContains(t, adviseOnDelay(logcount.Lateness{Lines: 5, Seconds: 11}, 10), `set delay = "14s"`)
	require.NoError(t, adviseOnDelay(logcount.Lateness{Lines: 1, Seconds: 11}, 10))

	tooLate := adviseOnDelay(logcount.Lateness{Lines: 5, Seconds: int64(longestDelay.Seconds())}, 10)
	require.ErrorContains(t, tooLate, "time zone")
	require.NotContains(t, tooLate.Error(), "delay")
}
