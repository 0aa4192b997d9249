package report

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

const (
	// maxStreams is how many files are read and unpacked at once. It decides the
	// order of the batches, so it must not depend on the machine.
	maxStreams = 8
	// maxParsers bounds the batches that are in memory. More would only wait for the rankings.
	maxParsers = 16
	// stageRoom is how many batches may wait between two stages, so that one slow batch idles no core.
	stageRoom = 4
)

// input is a file that is being read.
type input struct {
	file   logfile.File
	picker *picker
	// number is its place among the plan's logs.
	number int

	// memory is what a parser remembers after the last block that has been checked.
	// begun is closed once that is the first block or a later one.
	memory atomic.Pointer[logformat.Memory]
	begun  chan struct{}
}

// pipeline takes batches from the files to the tallies:
//
//	streams ─► deal ─► parsers ─► check ─► a stage for each part of the tallies
//
// How a line is read may depend on earlier ones, as on a W3C header. A parser cannot wait
// for those, so it assumes that nothing has changed since the last block that was checked.
// In the rare case that something has, check parses the block again.
type pipeline struct {
	plan *plan
	// spare has batches whose memory can be used again.
	spare sync.Pool
}

// read adds all the plan's logs to the tallies, of which there is one for each span.
func read(plan *plan, tallies []*tally) (*findings, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	p := &pipeline{plan: plan}

	var streams []chan *batch
	for _, inputs := range p.shareOut() {
		blocks := make(chan *batch, 1)
		streams = append(streams, blocks)
		go p.readStream(ctx, inputs, blocks)
	}

	parsers := min(runtime.GOMAXPROCS(0), maxParsers)
	unparsed := make(chan *batch, 2*parsers)
	inOrder := make(chan *batch, 2*parsers)
	go deal(ctx, streams, unparsed, inOrder)
	for range parsers {
		go p.parse(ctx, unparsed)
	}

	checked := make(chan *batch, 1)
	var counting sync.WaitGroup
	counting.Go(func() { p.count(checked, tallies) })
	found, err := p.check(inOrder, checked)
	counting.Wait()
	return found, err
}

// shareOut gives each file, the largest first, to the stream that has the fewest bytes so far.
func (p *pipeline) shareOut() [][]*input {
	streams := make([][]*input, min(len(p.plan.Logs), maxStreams))
	sizes := make([]int64, len(streams))
	for number, log := range p.plan.Logs {
		s := &input{file: log.File, picker: p.plan.pickers[log.Kind], number: number, begun: make(chan struct{})}
		s.memory.Store(new(logformat.Memory))
		lightest := slices.Index(sizes, slices.Min(sizes))
		streams[lightest] = append(streams[lightest], s)
		sizes[lightest] += max(log.File.Info.Size(), 1)
	}
	return streams
}

// readStream sends the blocks of some files. After an error it sends only that.
func (p *pipeline) readStream(ctx context.Context, inputs []*input, blocks chan<- *batch) {
	defer close(blocks)
	for _, s := range inputs {
		if err := p.readFile(ctx, s, blocks); err != nil {
			send(ctx, blocks, &batch{err: err})
			return
		}
	}
}

func (p *pipeline) readFile(ctx context.Context, s *input, blocks chan<- *batch) error {
	reader, err := logfile.Open(s.file, p.plan.Progress)
	if err != nil {
		return err
	}
	defer reader.Close()
	for isFirst := true; ctx.Err() == nil; isFirst = false {
		b := p.spareBatch()
		err := reader.Next(&b.block)
		if errors.Is(err, io.EOF) {
			p.spare.Put(b)
			return nil
		}
		if err != nil {
			return err
		}
		b.input = s
		b.isFirst = isFirst
		b.parsed = make(chan struct{})
		send(ctx, blocks, b)
	}
	return ctx.Err()
}

func (p *pipeline) spareBatch() *batch {
	if b, found := p.spare.Get().(*batch); found {
		return b
	}
	return newBatch(p.plan)
}

// send passes a batch on, unless the report has failed.
func send(ctx context.Context, to chan<- *batch, b *batch) {
	select {
	case to <- b:
	case <-ctx.Done():
	}
}

// deal takes a batch from each stream in turn, which fixes the order in which they count.
func deal(ctx context.Context, streams []chan *batch, unparsed, inOrder chan<- *batch) {
	defer close(unparsed)
	defer close(inOrder)
	for len(streams) > 0 {
		stream := streams[0]
		streams = streams[1:]
		b, open := <-stream
		if !open {
			continue
		}
		streams = append(streams, stream)
		if b.err == nil {
			send(ctx, unparsed, b)
		}
		send(ctx, inOrder, b)
	}
}

func (p *pipeline) parse(ctx context.Context, unparsed <-chan *batch) {
	for b := range unparsed {
		// A file's first block nearly always changes what is remembered, since it shows the format.
		if !b.isFirst {
			select {
			case <-b.input.begun:
			case <-ctx.Done():
				return
			}
		}
		b.parse(p.plan.spans, *b.input.memory.Load())
		close(b.parsed)
	}
}

// check passes on each batch as it would be if one parser had read its whole file.
func (p *pipeline) check(inOrder <-chan *batch, checked chan<- *batch) (*findings, error) {
	defer close(checked)
	found := &findings{}
	for b := range inOrder {
		if b.err != nil {
			return nil, b.err
		}
		<-b.parsed
		memory := *b.input.memory.Load()
		if b.began != memory {
			b.parse(p.plan.spans, memory)
		}
		b.input.memory.Store(new(b.ended))
		if b.isFirst {
			close(b.input.begun)
		}
		found.add(b.input.picker, &b.findings)
		checked <- b
	}
	return found, nil
}

// count gives each part of the tallies a goroutine, and passes the batches from one to the next.
func (p *pipeline) count(batches <-chan *batch, tallies []*tally) {
	for span, t := range tallies {
		for _, add := range t.parts() {
			batches = stage(batches, func(b *batch) { add(&b.selections[span]) })
		}
	}
	for b := range batches {
		p.spare.Put(b)
	}
}

func stage(in <-chan *batch, work func(*batch)) <-chan *batch {
	out := make(chan *batch, stageRoom)
	go func() {
		defer close(out)
		for b := range in {
			work(b)
			out <- b
		}
	}()
	return out
}
