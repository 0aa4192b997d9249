package agent

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWriterThatKnewOfNoPredecessorIsWithdrawnOnceTheStateFileIsBack(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		m.serveMany(100, "a.example")
		w.run(3, nil)
		m.stop()
		m.settings.unwritable = true
		m.cutOff.Store(true)
		m.start() // as a new writer, which reads the log back
		w.run(3, nil)
		m.cutOff.Store(false)
		m.serveMany(50, "a.example")
		require.Equal(t, "250 missing=1", requestsIn(w.run(8, nil), ""))

		m.restart(plainSettings(10))
		r := w.run(8, nil)
		require.Equal(t, "150 missing=0", requestsIn(r, ""))
		require.Empty(t, r.Absences)
	})
}
