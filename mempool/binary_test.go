package mempool

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func encodeReply(p packet) []byte {
	var b bytes.Buffer
	w := bufio.NewWriter(&b)
	p.write(w)
	_ = w.Flush()
	b.Bytes()[0] = replyMagic
	binary.BigEndian.PutUint16(b.Bytes()[6:], uint16(p.status))
	return b.Bytes()
}

func hearing(replies ...[]byte) *binaryClient {
	return newBinaryClient(io.Discard, bufio.NewReader(bytes.NewReader(slices.Concat(replies...))))
}

var (
	threeKeys = []string{"a", "b", "c"}
	hitOfA    = encodeReply(packet{op: opGetQuietly, extras: make([]byte, 4), cas: 7, value: []byte("one")})
	hitOfC    = encodeReply(packet{op: opGetQuietly, opaque: 2, extras: make([]byte, 4), cas: 8, value: []byte("three")})
	endOfGet  = encodeReply(packet{op: opNoop, opaque: 3})
)

// A get that ended well would make the keys that it never heard of absent.
func TestBrokenGetIsAnErrorAndEndsTheConnection(t *testing.T) {
	whole, items := slices.Concat(hitOfA, hitOfC, endOfGet), map[string]Item{}
	require.NoError(t, hearing(whole).getMulti(threeKeys, func(key string, item Item) { items[key] = item }))
	require.Equal(t, map[string]Item{"a": {[]byte("one"), 7}, "c": {[]byte("three"), 8}}, items)

	broken := [][]byte{
		slices.Concat(hitOfA, hitOfA, endOfGet),
		slices.Concat(encodeReply(packet{op: opGetQuietly, opaque: 3}), endOfGet),
		slices.Concat(encodeReply(packet{op: opGetQuietly, status: statusNoMemory}), endOfGet),
		encodeReply(packet{op: opNoop, opaque: 2}),
	}
	for n := range whole {
		broken = append(broken, whole[:n])
	}
	for _, replies := range broken {
		require.False(t, inStep(hearing(replies).getMulti(threeKeys, func(string, Item) {})), "%q", replies)
	}
}

func FuzzBinaryReplies(f *testing.F) {
	f.Add(slices.Concat(hitOfA, hitOfC, endOfGet))
	f.Add([]byte("ERROR\r\n"))
	f.Add(slices.Concat(encodeReply(packet{op: opStat, opaque: lineEnd, key: "pid", value: []byte("1")}), encodeReply(packet{op: opStat, opaque: lineEnd})))
	f.Add(slices.Concat(encodeReply(packet{op: opMechanisms, opaque: lineEnd, value: []byte("PLAIN")}), encodeReply(packet{op: opLogIn, opaque: lineEnd})))
	for _, op := range []opcode{opGet, opAdd, opIncrement} {
		f.Add(encodeReply(packet{op: op, opaque: lineEnd, value: make([]byte, 8)}))
	}
	f.Fuzz(func(t *testing.T, replies []byte) {
		if p, err := readReply(hearing(replies).replies); err == nil {
			end := headerBytes + int(binary.BigEndian.Uint32(replies[8:]))
			require.Equal(t, string(replies[headerBytes+int(replies[4]):end]), p.key+string(p.value))
		}
		_ = hearing(replies).getMulti(threeKeys, func(key string, item Item) {
			require.Contains(t, threeKeys, key)
			require.True(t, bytes.Contains(replies, item.Value))
		})
		_ = hearing(replies).greet("app", "s3cret")
		_ = hearing(replies).compareAndSwap("k", Item{}, 0)
		_ = hearing(replies).stats("", func(name, _ string) { require.NotEmpty(t, name) })
		_, _ = hearing(replies).increment("k", 1)
	})
}
