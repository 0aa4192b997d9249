package agent

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/internal/testbed/simcache"
	"github.com/trailcount/trailcount/mempool"
)

const simulatedFormat = `$host $remote_addr [$time_local] "$request" $status $body_bytes_sent $request_time`

// request is one that a machine has served.
type request struct {
	second, size  int64
	status        int
	vhost, client string
	took          time.Duration
	// deleted is set once its line is in no file, and damaged once it is in one that has lost its end.
	deleted, damaged bool
}

// settings are the options that a machine's agent is started with.
type settings struct {
	windows       []time.Duration
	delay, period time.Duration
	maxSeries     int
	retireOnStop  bool
	unwritable    bool // so that no state file can be opened
	log           logcount.Options
	// more are sources beside the log.
	more []source.Options
}

// machine is a web server with a real log, and an agent with a real state file.
type machine struct {
	*fleetWorld
	name, dir string
	settings  settings
	// distance is how long a command takes. No two are the same, which puts the agents in order.
	distance time.Duration
	// slowness is how long a typical request takes.
	slowness time.Duration
	// skew is how many seconds its clock is always ahead, which shifts its requests by
	// as much. drift is how many more it is ahead during a fault, which must not.
	skew  int64
	drift atomic.Int64

	requests []request
	// buffer has the lines that are written at the next multiple of flushEvery seconds.
	buffer     []byte
	flushEvery int64
	written    int      // of the requests
	rotatedOut int      // of those
	rotated    []string // the newest first
	// garbled makes the server log in a format that the agent does not have.
	garbled bool
	// late is how long before their lines are written the server stamps its requests.
	late time.Duration

	process *process // nil while no agent runs
	writers []record.WriterID
	cutOff  atomic.Bool
	// losesReplies makes each write seem to fail, though the server has taken it.
	losesReplies atomic.Bool
	// ungathered is set while Telegraf hangs.
	ungathered bool

	account
}

// process is one run of an agent.
type process struct {
	*Agent
	cfg     *Config
	started time.Time
	// commands is how many more it lives to send.
	commands atomic.Int64
	// seen has the latest head of each machine's that memcached has shown it as a reporter.
	seen     map[*machine]*record.Head
	reported int64 // second
	// heard has the latest second at which each of those heads can have been written.
	heard map[*machine]int64
	// firstLook is set during a report for which it has no earlier one to compare with.
	firstLook bool
}

// wire is a process's way to a server.
type wire struct {
	server  *simulatedServer
	machine *machine
	process *process
}

type simulatedServer struct {
	*simcache.Server
	hung atomic.Bool
}

func (s *simulatedServer) answers() bool { return !s.Down.Load() && !s.hung.Load() }

func (w wire) travel(ctx context.Context) error {
	if w.process.commands.Add(-1) < 0 {
		return simcache.ErrDown
	}
	if w.server.hung.Load() || w.machine.cutOff.Load() {
		<-ctx.Done()
	}
	time.Sleep(w.machine.distance)
	return ctx.Err()
}

func (w wire) Addr() string { return w.server.Addr() }

func (w wire) GetMulti(ctx context.Context, keys []string) (map[string]mempool.Item, error) {
	if err := w.travel(ctx); err != nil {
		return nil, err
	}
	return w.server.GetMulti(ctx, keys)
}

func (w wire) Set(ctx context.Context, key string, value []byte, expiry time.Duration) error {
	if err := w.travel(ctx); err != nil {
		return err
	}
	err := w.server.Set(ctx, key, value, expiry)
	if err == nil && w.machine.losesReplies.Load() {
		return simcache.ErrDown
	}
	return err
}

func (w wire) CompareAndSwap(ctx context.Context, key string, item mempool.Item, expiry time.Duration) error {
	if err := w.travel(ctx); err != nil {
		return err
	}
	return w.server.CompareAndSwap(ctx, key, item, expiry)
}

func (m *machine) logPath() string   { return filepath.Join(m.dir, "access.log") }
func (m *machine) statePath() string { return filepath.Join(m.dir, "state.db") }

func (m *machine) clockError() time.Duration {
	return time.Duration(m.skew+m.drift.Load()) * time.Second
}
func (m *machine) clock() time.Time { return time.Now().Add(m.clockError()) }

// setClock empties the buffer first, or its lines would be late ones, which count when they are written.
func (m *machine) setClock(drift int64) {
	m.flush()
	m.note("has its clock set %d s ahead", drift)
	m.drift.Store(drift)
}

// serve logs a request of this second.
func (m *machine) serve(r request) {
	now := m.clock().Add(-m.late)
	r.second = time.Now().Unix() + m.skew
	m.requests = append(m.requests, r)
	layout := "%s %s [%s] \"GET /%d HTTP/1.1\" %d %d %.6f\n"
	if m.garbled {
		layout = "%s|%s|%s|GET|/%d|%d|%d|%.6f\n"
	}
	m.lines++
	m.buffer = fmt.Appendf(m.buffer, layout, r.vhost, r.client, now.UTC().Format("02/Jan/2006:15:04:05 -0700"), m.lines, r.status, r.size, r.took.Seconds())
}

func (m *machine) flush() {
	if len(m.buffer) > 0 {
		m.appendTo(m.logPath(), m.buffer)
		m.buffer, m.written, m.wroteAt = m.buffer[:0], len(m.requests), m.clock()
	}
}

// appendTo stamps the file with the machine's time.
func (m *machine) appendTo(path string, text []byte) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(m.t, err)
	_, err = file.Write(text)
	require.NoError(m.t, err)
	require.NoError(m.t, file.Close())
	require.NoError(m.t, os.Chtimes(path, m.clock(), m.clock()))
}

// The ways to rotate a log.
const (
	renaming    = "renaming"
	copying     = "copytruncate"
	compressing = "compress"
	withZstd    = "zstd"
	// damaging packs a file and loses its end, as on a disk that is full.
	damaging = "a packer that fails"
)

func (m *machine) rotate(way string) {
	m.note("rotates by %s", way)
	for i, name := range slices.Backward(m.rotated) {
		m.rotated[i] = fmt.Sprint(m.logPath(), ".", i+2, strings.TrimLeft(strings.TrimPrefix(name, m.logPath()+"."), "0123456789"))
		require.NoError(m.t, os.Rename(name, m.rotated[i]))
	}
	text, err := os.ReadFile(m.logPath())
	require.NoError(m.t, err)
	name := m.logPath() + ".1"
	switch way {
	case renaming:
		require.NoError(m.t, os.Rename(m.logPath(), name))
	case copying:
		m.appendTo(name, text)
		require.NoError(m.t, os.Truncate(m.logPath(), 0))
	case compressing:
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(text)
		require.NoError(m.t, errors.Join(err, packer.Close(), os.Remove(m.logPath())))
		name += ".gz"
		m.appendTo(name, packed.Bytes())
	case withZstd, damaging:
		require.NoError(m.t, os.Remove(m.logPath()))
		name += ".zst"
		m.appendTo(name, m.packWithZstd(text, way == damaging))
	}
	for i := m.rotatedOut; i < m.written; i++ {
		m.requests[i].damaged = way == damaging
	}
	m.rotatedOut = m.written
	m.rotated = slices.Insert(m.rotated, 0, name)
	m.appendTo(m.logPath(), nil)
}

// purge rotates the log, and deletes all that is rotated.
func (m *machine) purge() {
	m.rotate(renaming)
	for m.note("deletes its rotated logs"); len(m.rotated) > 0; m.rotated = m.rotated[1:] {
		require.NoError(m.t, os.Remove(m.rotated[0]))
	}
	for i := range m.written {
		m.requests[i].deleted = true
	}
}

func (m *machine) config() *Config {
	s := m.settings
	windows, err := window.NewSet(s.windows, s.delay)
	require.NoError(m.t, err)
	s.log.Format = simulatedFormat
	kind, err := logcount.NewKind(s.log)
	require.NoError(m.t, err)
	cfg := &Config{
		Memcached: mempool.Config{Timeout: simulatedTimeout}, Prefix: "web", Windows: windows, Report: fleetcache.Auto, Hostname: m.name,
		MaxSeries: s.maxSeries, StateFile: m.statePath(), RetireOnStop: s.retireOnStop,
		Sources: []source.Options{accesslog.Options{
			Logs:   []accesslog.Log{{Patterns: []string{filepath.Join(m.dir, "*.log")}, Kind: kind}},
			Period: window.Length(s.period / time.Second),
		}},
	}
	cfg.Sources = append(cfg.Sources, s.more...)
	if s.unwritable {
		cfg.StateFile = filepath.Join(os.DevNull, "state.db")
	}
	return cfg
}

func (m *machine) start() {
	m.note("starts with %+v", m.settings)
	p := &process{}
	p.commands.Store(1 << 60)
	cache := &fleetcache.Cache{Prefix: "web", Log: warn.New(func(warning string) { m.note("warns: %s", warning) })}
	for _, server := range m.servers {
		cache.Servers = append(cache.Servers, wire{server, m, p})
	}
	time.Sleep(time.Microsecond) // so that no two are of the same age
	p.cfg, p.started = m.config(), m.clock()
	env := p.cfg.env(nil, cache)
	env.Simulation = &writer.Simulation{Now: m.clock, Steady: time.Now, NewID: func() record.WriterID {
		return record.WriterID(m.random.Uint64())
	}}
	p.Agent = assemble(p.cfg, env)
	m.writers, m.process = append(m.writers, p.own.History.Writer()), p
	m.noteStart()
	p.own.Start()
}

// stop is a clean one.
func (m *machine) stop() {
	m.note("stops")
	p := m.process
	if p.cfg.RetireOnStop {
		m.flushBuffers()
	}
	m.bill(p.Stop().Totals)
	m.process, m.endedAt, m.retired = nil, m.clock().Unix(), p.cfg.RetireOnStop
}

// restart stops the agent cleanly, and starts it with other settings.
func (m *machine) restart(s settings) {
	m.stop()
	m.settings = s
	m.start()
}

// kill lets nothing more reach memcached or the state file.
func (m *machine) kill() {
	m.note("is killed")
	p, state := m.process, m.readState()
	m.process, m.endedAt, m.retired = nil, m.clock().Unix(), false
	p.commands.Store(0)
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	p.stop(ended)
	m.writeState(state)
}

// readState returns nil if there is no state file.
func (m *machine) readState() []byte {
	state, _ := os.ReadFile(m.statePath())
	return state
}

func (m *machine) writeState(state []byte) {
	if require.NoError(m.t, os.RemoveAll(m.statePath())); state != nil {
		require.NoError(m.t, os.WriteFile(m.statePath(), state, 0o600))
	}
}

func (m *machine) loseState() {
	m.note("loses its state file")
	m.writeState(nil)
	m.stateless = true
}

// retire is the command, as run by an operator who can reach memcached.
func (m *machine) retire() error {
	cache := &fleetcache.Cache{Prefix: "web", Log: warn.New(func(string) {})}
	for _, server := range m.servers {
		if server.answers() {
			cache.Servers = append(cache.Servers, server)
		}
	}
	_, err := cache.Retire(context.Background(), m.name, time.Now(), m.settings.delay)
	m.note("is retired: %v", err)
	m.retired = m.retired || err == nil
	return err
}

// onRecord returns the machine's latest head that a server both lists and has, or nil.
func (m *machine) onRecord() (latest *record.Head) {
	for _, server := range m.servers {
		for _, id := range m.writers {
			shard, name := record.RosterName(id.Shard()), record.HeadName(id)
			items, _ := server.GetMulti(context.Background(), []string{shard, name}) // one that is down has nothing
			if !server.answers() || items[name].Value == nil {
				continue
			}
			members, _ := record.DecodeRoster(items[shard].Value)
			listed := slices.ContainsFunc(members, func(o record.Member) bool { return o.Writer == id })
			if h := new(record.Head); listed && h.Decode(items[name].Value) == nil {
				latest = later(latest, h)
			}
		}
	}
	return latest
}

func later(a, b *record.Head) *record.Head {
	if a == nil || b != nil && (b.BeatMilli > a.BeatMilli || b.BeatMilli == a.BeatMilli && b.Version > a.Version) {
		return b
	}
	return a
}

func (m *machine) note(format string, args ...any) { m.fleetWorld.note(m.name+" "+format, args...) }
