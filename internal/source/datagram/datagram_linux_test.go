package datagram

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/testbed"
)

var quiet = warn.New(func(string) {})

// received collects what a handler is given. Holding mu holds the handler up.
type received struct {
	mu      sync.Mutex
	texts   []string
	seconds []int64
}

func (r *received) handle(datagram []byte, arrived int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.texts = append(r.texts, string(datagram))
	r.seconds = append(r.seconds, arrived)
}

func listening(t *testing.T, text string) (*Listener, *received, net.Conn) {
	address, err := ParseAddress(text)
	require.NoError(t, err)
	got := new(received)
	l := NewListener(address, got.handle, quiet)
	t.Cleanup(l.Close)
	require.Equal(t, Status{}, l.Poll(time.Now()), "a clean start is no loss")
	sender, err := net.Dial(address.network, address.place)
	require.NoError(t, err)
	t.Cleanup(func() { _ = sender.Close() })
	return l, got, sender
}

func send(t *testing.T, to net.Conn, text string) {
	_, err := to.Write([]byte(text))
	require.NoError(t, err)
}

func TestPollReturnsOnceAllThatArrivedIsHandled(t *testing.T) {
	for _, address := range []string{"udp://" + testbed.FreeAddr(t), "unixgram://" + t.TempDir() + "/s"} {
		l, got, sender := listening(t, address)
		want := []string{"one", "", strings.Repeat("x", 65507), "last"}
		for _, text := range want {
			send(t, sender, text)
		}
		require.Equal(t, Status{}, l.Poll(time.Now()))
		require.Equal(t, want, got.texts)
	}
}

func TestDatagramCountsWhenItReachedTheKernel(t *testing.T) {
	l, got, sender := listening(t, "unixgram://"+t.TempDir()+"/s")
	got.mu.Lock()
	send(t, sender, "holds the reader up")
	send(t, sender, "waits in the kernel")
	sent := time.Now().Unix()
	time.Sleep(1100 * time.Millisecond)
	got.mu.Unlock()
	l.Poll(time.Now())
	require.Len(t, got.seconds, 2)
	require.LessOrEqual(t, got.seconds[1], sent)
}

func TestEveryDatagramIsHandledOrCountedAsDropped(t *testing.T) {
	l, got, sender := listening(t, "udp://"+testbed.FreeAddr(t))
	const sent = 1000
	got.mu.Lock()
	for range sent {
		send(t, sender, strings.Repeat("x", 60_000))
	}
	got.mu.Unlock()
	status := l.Poll(time.Now())
	require.True(t, status.Lost)
	require.Positive(t, l.dropped.Load())
	require.EqualValues(t, sent, len(got.texts)+int(l.dropped.Load()))
	require.Equal(t, Status{}, l.Poll(time.Now()))
}

func TestAddressInUseIsTriedAgain(t *testing.T) {
	for _, text := range []string{"udp://" + testbed.FreeAddr(t), "unixgram://" + t.TempDir() + "/s"} {
		address, err := ParseAddress(text)
		require.NoError(t, err)
		stranger, err := net.ListenPacket(address.network, address.place)
		require.NoError(t, err)
		first := NewListener(address, new(received).handle, quiet)
		require.ErrorIs(t, first.Listen(), ErrInUse)
		require.Equal(t, Status{Deaf: true, Lost: true}, first.Poll(time.Now()))

		require.NoError(t, stranger.Close())
		require.Equal(t, Status{Lost: true}, first.Poll(time.Now()), "nothing listened since the last poll")
		require.Equal(t, Status{}, first.Poll(time.Now()))

		second := NewListener(address, new(received).handle, quiet)
		require.ErrorIs(t, second.Listen(), ErrOtherAgent)
		first.Close()
		require.NoError(t, second.Listen())
		second.Close()
	}
}

func TestFileAtTheSocketsPathIsLeftAlone(t *testing.T) {
	path := testbed.WriteFile(t, t.TempDir(), "notes", "keep me")
	l := NewListener(Address{network: unixgram, place: path}, nil, quiet)
	require.ErrorContains(t, l.Listen(), "no socket")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "keep me", string(text))

	l = NewListener(Address{network: unixgram, place: filepath.Join(t.TempDir(), "absent", "s")}, nil, quiet)
	require.ErrorContains(t, l.Listen(), "its folder must exist")
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"udp://127.0.0.1:8125":       "udp://127.0.0.1:8125",
		"UDP://[::1]:8125":           "udp://[::1]:8125",
		"udp://:8125":                "udp://:8125",
		"unixgram:///run//a/in.sock": "unixgram:///run/a/in.sock",
	} {
		address, err := ParseAddress(text)
		require.NoError(t, err)
		assert.Equal(t, want, address.String())
	}
	for _, text := range []string{"", "8125", "127.0.0.1:8125", "tcp://127.0.0.1:8125", "udp://127.0.0.1", "udp://a:0", "udp://a:70000", "unixgram://in.sock"} {
		_, err := ParseAddress(text)
		assert.Error(t, err, text)
	}
	assert.True(t, IsAddress("tcp://127.0.0.1:514"))
	assert.False(t, IsAddress("/var/log/odd://name.log"))
}
