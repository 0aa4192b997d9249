package execd

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/models"
	"github.com/influxdata/telegraf/plugins/serializers/influx"
)

// writer turns metrics into line protocol on stdout.
type writer struct {
	file *os.File
	// A gather's metrics go straight out. The others wait in memory, so that an
	// input can stop and save its state even if stdout is blocked.
	answers sink[*bufio.Writer]
	unasked sink[*bytes.Buffer]
}

func newWriter(file *os.File) (*writer, error) {
	w := &writer{file: file}
	w.answers.out, w.unasked.out = bufio.NewWriterSize(file, 64<<10), new(bytes.Buffer)
	return w, errors.Join(w.answers.serializer.Init(), w.unasked.serializer.Init())
}

func (w *writer) gather(inputs []*models.RunningInput) error {
	if err := w.flush(w.takeUnasked()); err != nil {
		return err
	}
	each(inputs, func(input *models.RunningInput) {
		if err := input.Gather(accumulator{input: input, to: &w.answers}); err != nil {
			input.Log().Error(err)
		}
	})
	return w.flush(nil)
}

func (w *writer) takeUnasked() []byte {
	w.unasked.mu.Lock()
	defer w.unasked.mu.Unlock()
	lines := w.unasked.out.Bytes()
	w.unasked.out = new(bytes.Buffer)
	return lines
}

// flush sends what a gather has written, and some lines after it.
func (w *writer) flush(lines []byte) error {
	w.answers.mu.Lock()
	defer w.answers.mu.Unlock()
	_, _ = w.answers.out.Write(lines) // Flush reports a failed write
	return w.answers.out.Flush()
}

// finish writes the inputs' last metrics, and waits until they are read, because
// Telegraf drops what it has not read when the process ends. Inputs that were so
// slow to stop that the limit has passed still get a moment.
func (w *writer) finish(limit <-chan struct{}) {
	lines := w.takeUnasked()
	if len(lines) == 0 {
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		if w.flush(lines) == nil {
			w.awaitReader(limit)
		}
	}()
	moment := time.After(200 * time.Millisecond)
	select {
	case <-written:
	case <-limit:
		select {
		case <-written:
		case <-moment:
		}
	}
}

// awaitReader waits until all that was written has been read, or until giveUp.
func (w *writer) awaitReader(giveUp <-chan struct{}) {
	for unread(w.file) {
		select {
		case <-giveUp:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// sink takes metrics from several goroutines.
type sink[W io.Writer] struct {
	mu         sync.Mutex
	serializer influx.Serializer
	out        W
}

func (s *sink[W]) add(m telegraf.Metric) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	line, err := s.serializer.Serialize(m)
	_, _ = s.out.Write(line) // Flush reports a failed write
	return err
}

// accumulator has the one method that trailcount uses.
type accumulator struct {
	telegraf.Accumulator
	input *models.RunningInput
	to    interface{ add(telegraf.Metric) error }
}

// AddMetric applies the block's general options, such as tags and name_prefix.
func (a accumulator) AddMetric(m telegraf.Metric) {
	if m = a.input.MakeMetric(m); m == nil {
		return
	}
	if err := a.to.add(m); err != nil {
		a.input.Log().Warn(err)
	}
}
