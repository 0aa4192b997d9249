// Package testbed runs real servers on loopback for tests and benchmarks. A
// program that is not installed fails the test; `make tools` installs them all.
// With -short, as in `make quick`, a test that asks for a program is skipped.
package testbed

import (
	"bytes"
	"flag"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long to wait for something that should take a few seconds.
const Patience = 45 * time.Second

// Root returns the top of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Tool returns the path of a program.
func Tool(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("it needs %s", name)
	}
	for _, candidate := range []string{filepath.Join(Root(), ".tools", name), name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed: run `make tools`", name)
	return ""
}

// Run runs a program to its end and returns what it printed.
func Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	out, err := exec.Command(Tool(t, name), args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// WriteFile writes a file in dir and returns its path.
func WriteFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// Eventually repeats a check until it passes, and shows its last failure.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		require.True(t, time.Now().Before(deadline), "gave up waiting: %v", err)
		time.Sleep(50 * time.Millisecond)
	}
}

// Output collects text from several goroutines.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Process is a running program, which ends with the test.
type Process struct {
	*exec.Cmd
	// Log is the program's stderr, and its stdout unless that was redirected.
	Log     Output
	Started time.Time
	exited  chan struct{}
}

// Start starts a command.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, Started: time.Now(), exited: make(chan struct{})}
	cmd.Stderr = &p.Log
	cmd.WaitDelay = time.Second
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Log
	}
	require.NoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%s said:\n%.6000s", filepath.Base(cmd.Path), &p.Log)
		}
	})
	return p
}

// Errors returns the lines that Telegraf logged as errors. It leaves out one of
// Telegraf's own: when a plugin exits, Telegraf may close the plugin's stdout or
// stderr before it has read to their end, and then complains of that.
func (p *Process) Errors() (lines []string) {
	for line := range strings.Lines(p.Log.String()) {
		if strings.Contains(line, "E!") && !strings.HasSuffix(line, ": read |0: "+os.ErrClosed.Error()+"\n") {
			lines = append(lines, line)
		}
	}
	return lines
}

// Signal sends a signal, if the program still runs.
func (p *Process) Signal(s os.Signal) { _ = p.Process.Signal(s) }

// Kill ends the program as kill -9 does.
func (p *Process) Kill() { p.End(os.Kill) }

// End sends a signal and waits for the program to exit.
func (p *Process) End(s os.Signal) {
	p.Signal(s)
	p.AwaitExit()
}

// AwaitExit waits for the program to exit.
func (p *Process) AwaitExit() { <-p.exited }

// FreeAddr returns a loopback address that nothing listens on. Its port lies
// below the range that outgoing connections use, so it stays free while a
// server restarts, and test processes draw from different stretches.
func FreeAddr(t testing.TB) string {
	t.Helper()
	ports.Lock()
	defer ports.Unlock()
	for range 1000 {
		ports.used++
		addr := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 12000 + (os.Getpid()*331+ports.used)%20000}
		if l, err := net.ListenTCP("tcp", addr); err == nil {
			require.NoError(t, l.Close())
			return addr.String()
		}
	}
	t.Fatal("no free port")
	return ""
}

var ports struct {
	sync.Mutex
	used int
}

// AwaitListener waits until an address accepts connections.
func AwaitListener(t testing.TB, network, addr string) {
	t.Helper()
	Eventually(t, func() error {
		c, err := net.Dial(network, addr)
		if err != nil {
			return err
		}
		// Waiting for the server to hang up too keeps this out of later statistics.
		_ = c.(interface{ CloseWrite() error }).CloseWrite()
		_, _ = io.Copy(io.Discard, c)
		return c.Close()
	})
}

// Main runs a package's tests and examples between a set-up and its clean-ups.
// A set-up starts servers, so with -short the package is left out.
func Main(m *testing.M, setUp func(testing.TB)) {
	flag.Parse()
	if testing.Short() {
		return
	}
	t := new(packageWide)
	defer func() {
		for _, cleanUp := range slices.Backward(t.cleanUps) {
			cleanUp()
		}
	}()
	if flag.Lookup("test.list").Value.String() == "" {
		setUp(t)
	}
	m.Run()
}

// packageWide stands in for a test, where there is none yet.
type packageWide struct {
	testing.TB
	cleanUps []func()
}

func (*packageWide) Helper()                           {}
func (*packageWide) Failed() bool                      { return false }
func (*packageWide) Name() string                      { return "TestMain" }
func (t *packageWide) Cleanup(f func())                { t.cleanUps = append(t.cleanUps, f) }
func (*packageWide) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (*packageWide) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
