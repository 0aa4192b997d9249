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

const (
	bufferBytes = 64 << 10
	// lastMoment is what the last metrics get when the time for an exit is already up.
	lastMoment = 200 * time.Millisecond
	// unreadPoll is how often a pipe is asked whether it has been read.
	unreadPoll = 10 * time.Millisecond
)

// printer turns metrics into line protocol on stdout.
type printer struct {
	file *os.File
	// A gather's metrics go straight out. The others wait in memory, so that an
	// input can stop and save its state even if stdout is blocked.
	answers sink[*bufio.Writer]
	unasked sink[*bytes.Buffer]
}

func newPrinter(file *os.File) (*printer, error) {
	p := &printer{file: file}
	p.answers.out = bufio.NewWriterSize(file, bufferBytes)
	p.unasked.out = new(bytes.Buffer)
	return p, errors.Join(p.answers.serializer.Init(), p.unasked.serializer.Init())
}

func (p *printer) gather(inputs []*models.RunningInput) error {
	if err := p.flush(p.takeUnasked()); err != nil {
		return err
	}
	each(inputs, func(input *models.RunningInput) {
		if err := input.Gather(accumulator{input: input, to: &p.answers}); err != nil {
			input.Log().Error(err)
		}
	})
	return p.flush(nil)
}

func (p *printer) takeUnasked() []byte {
	p.unasked.mu.Lock()
	defer p.unasked.mu.Unlock()
	lines := p.unasked.out.Bytes()
	p.unasked.out = new(bytes.Buffer)
	return lines
}

// flush sends what a gather has written, and some lines after it.
func (p *printer) flush(lines []byte) error {
	p.answers.mu.Lock()
	defer p.answers.mu.Unlock()
	_, _ = p.answers.out.Write(lines) // Flush reports a failed write
	return p.answers.out.Flush()
}

// finish writes the inputs' last metrics, and waits until they are read, because
// Telegraf drops what it has not read when the process ends. Inputs that were so
// slow to stop that the limit has passed still get a moment.
func (p *printer) finish(limit <-chan struct{}) {
	lines := p.takeUnasked()
	if len(lines) == 0 {
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		if p.flush(lines) == nil {
			p.awaitReader(limit)
		}
	}()
	moment := time.After(lastMoment)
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
func (p *printer) awaitReader(giveUp <-chan struct{}) {
	for unread(p.file) {
		select {
		case <-giveUp:
			return
		case <-time.After(unreadPoll):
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
	m = a.input.MakeMetric(m)
	if m == nil { // the block's filters have dropped it
		return
	}
	if err := a.to.add(m); err != nil {
		a.input.Log().Warn(err)
	}
}
