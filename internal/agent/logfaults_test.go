package agent

import (
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/sums"
)

func (m *machine) packWithZstd(text []byte, cutShort bool) []byte {
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
	require.NoError(m.t, err)
	packed := packer.EncodeAll(text, nil)
	if cutShort && len(text) > 0 {
		return packed[:len(packed)/2]
	}
	return packed
}

// flushBuffers comes before a stop that takes seconds, in which the world would write no buffer that is due.
func (w *fleetWorld) flushBuffers() {
	for _, m := range w.machines {
		m.flush()
	}
}

// stopWithLateLines has a server stamp its requests long before it logs them, before and during a stop of its agent.
// The machine stays busy, since an agent that read those stamps again with no notes could not tell.
func (s *fleetSimulation) stopWithLateLines(m *machine) {
	if m.flushEvery > 1 || m.process == nil || !m.process.counting() {
		s.busy[m] = false
		return
	}
	m.flush()
	m.note("writes its lines late")
	m.late = pick(s, 20*time.Second, time.Minute, time.Hour)
	first := len(m.requests)
	s.plans = append(s.plans, func() bool {
		// A wrong format hides the stamps, and the last lines may not have been read yet.
		if m.garbled {
			first = len(m.requests)
		}
		if len(m.requests) < first+20 {
			return false
		}
		m.stop()
		// A stop of one second is no longer than the time between two reads, and marks nothing.
		s.after(1, func() { s.startWithLateLines(m) })
		return true
	})
}

func (s *fleetSimulation) startWithLateLines(m *machine) {
	s.after(pick[int64](s, 2, 25, 90), func() {
		m.start()
		s.after(10, func() {
			m.note("writes its lines in time")
			m.late = 0
		})
	})
}

// restartWhileServing stops an agent that is to retire, on a machine that goes on serving.
func (s *fleetSimulation) restartWhileServing(m *machine) {
	m.stop()
	m.settings.retireOnStop = true
	m.start()
	s.after(5, func() {
		m.note("stops, and serves on")
		s.flushBuffers()
		stopped := make(chan sums.Bill)
		go func(p *process) { stopped <- p.Stop() }(m.process)
		time.Sleep(time.Second)
		m.serve(request{vhost: "a.example", client: "10.0.0.1", status: 200, size: 1, took: m.slowness})
		m.flush()
		m.bill((<-stopped).Totals)

		m.process = nil
		m.endedAt = m.clock().Unix()
		m.retired = m.garbled // the agent sees no request in a line that it cannot read
		m.settings = s.usual
		s.restart(m, func() { s.busy[m] = false })
	})
}
