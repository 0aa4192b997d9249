package mempool

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A packet of the binary protocol is a header, then extras, a key and a value.
// The header's numbers are big-endian, at these offsets:
//
//	0 magic     2 key length      5 unused    8 length of all that follows
//	1 opcode    4 extras length   6 status   12 opaque   16 CAS
const (
	headerBytes  = 24
	requestMagic = 0x80
	replyMagic   = 0x81
	// maxValueBytes is the largest item that memcached can be set to hold.
	maxValueBytes = 1 << 30
	// trustedBytes is how much is allocated on a header's word alone.
	trustedBytes = 1 << 20
)

type opcode byte

const (
	opGet        opcode = 0x00
	opSet        opcode = 0x01
	opAdd        opcode = 0x02
	opReplace    opcode = 0x03
	opDelete     opcode = 0x04
	opIncrement  opcode = 0x05
	opGetQuietly opcode = 0x09 // a miss has no reply
	opNoop       opcode = 0x0a
	opStat       opcode = 0x10
	opMechanisms opcode = 0x20
	opLogIn      opcode = 0x21
)

type status uint16

const (
	statusOK              status = 0x00
	statusNotFound        status = 0x01
	statusExists          status = 0x02
	statusTooLarge        status = 0x03
	statusNotStored       status = 0x05
	statusNotNumber       status = 0x06
	statusUnauthenticated status = 0x20
	statusNoMemory        status = 0x82
)

var errNotBinary = errors.New(`did not answer in the binary protocol: set protocol = "text"`)

// packet is a request or a reply. A reply repeats its request's op and opaque.
type packet struct {
	op     opcode
	status status
	opaque uint32
	cas    uint64
	extras []byte // left out of replies
	key    string
	value  []byte
}

// write buffers a request. The writer's Flush reports any error.
func (p *packet) write(w *bufio.Writer) {
	b := append(w.AvailableBuffer(), requestMagic, byte(p.op))
	b = binary.BigEndian.AppendUint16(b, uint16(len(p.key)))
	b = append(b, byte(len(p.extras)), 0, 0, 0)
	b = binary.BigEndian.AppendUint32(b, uint32(len(p.extras)+len(p.key)+len(p.value)))
	b = binary.BigEndian.AppendUint32(b, p.opaque)
	b = binary.BigEndian.AppendUint64(b, p.cas)
	b = append(b, p.extras...)
	b = append(b, p.key...)
	_, _ = w.Write(b)
	_, _ = w.Write(p.value)
}

// readReply reads one reply, whose value is the caller's to keep.
func readReply(r *bufio.Reader) (packet, error) {
	if err := expectBinary(r); err != nil {
		return packet{}, err
	}
	header, err := r.Peek(headerBytes)
	if err != nil {
		return packet{}, err
	}
	p := packet{
		op:     opcode(header[1]),
		status: status(binary.BigEndian.Uint16(header[6:])),
		opaque: binary.BigEndian.Uint32(header[12:]),
		cas:    binary.BigEndian.Uint64(header[16:]),
	}
	keyBytes := int64(binary.BigEndian.Uint16(header[2:]))
	extrasBytes := int64(header[4])
	valueBytes := int64(binary.BigEndian.Uint32(header[8:])) - keyBytes - extrasBytes
	if valueBytes < 0 || valueBytes > maxValueBytes {
		return packet{}, fmt.Errorf("damaged reply: a value of %d bytes", valueBytes)
	}
	if _, err := r.Discard(headerBytes + int(extrasBytes)); err != nil {
		return packet{}, err
	}
	key, err := readBytes(r, keyBytes)
	if err != nil {
		return packet{}, err
	}
	p.key = string(key)
	p.value, err = readBytes(r, valueBytes)
	return p, err
}

// expectBinary waits for a reply's first byte. It does not wait for a whole header,
// since a complaint in text may be shorter than that.
func expectBinary(r *bufio.Reader) error {
	first, err := r.Peek(1)
	if err != nil {
		return err
	}
	if first[0] == replyMagic {
		return nil
	}
	complaint, _ := r.Peek(r.Buffered()) // what is buffered can be had
	if bytes.HasPrefix(complaint, []byte(turnedAway)) {
		return ErrTooManyConnections
	}
	return errNotBinary
}

// readBytes reads n bytes. Past trustedBytes, it allocates no more than has arrived.
func readBytes(r io.Reader, n int64) ([]byte, error) {
	b := []byte{}
	for int64(len(b)) < n {
		have := int64(len(b))
		more := min(n-have, max(have, trustedBytes))
		b = append(b, make([]byte, more)...)
		if _, err := io.ReadFull(r, b[have:]); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// err translates a reply's status.
func (p *packet) err() error {
	switch p.status {
	case statusOK:
		return nil
	case statusNotFound:
		return ErrMiss
	case statusTooLarge:
		return errTooLarge
	case statusNotNumber:
		return errNotNumber
	case statusNoMemory:
		return errFull
	case statusUnauthenticated:
		return errNoCredentials
	}
	return p.unexpected()
}

// unexpected is an error after which the connection is not used again.
func (p *packet) unexpected() error {
	return fmt.Errorf("answered command %#02x with status %#02x, %.80q", byte(p.op), uint16(p.status), p.value)
}
