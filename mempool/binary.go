// The binary client is our own. The Go client for that protocol, memcachier/mc, keeps a pool
// of its own and cannot get many keys in one round trip.

package mempool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// lineEnd is the opaque of a lone request. It makes a server that speaks only
// text complain at once, where it would wait for the end of the line.
const lineEnd = '\r'<<8 | '\n'

var errOutOfStep = errors.New("answered a request that was not made")

// binaryClient speaks the few commands of the binary protocol that a pool needs.
type binaryClient struct {
	requests *bufio.Writer
	replies  *bufio.Reader
}

func newBinaryClient(socket io.Writer, replies *bufio.Reader) *binaryClient {
	return &binaryClient{requests: bufio.NewWriterSize(socket, maxGetBytes+1024), replies: replies}
}

// call sends a request, and returns the first reply whatever its status.
func (c *binaryClient) call(request packet) (packet, error) {
	request.opaque = lineEnd
	request.write(c.requests)
	if err := c.requests.Flush(); err != nil {
		return packet{}, err
	}
	return c.replyTo(request.op)
}

func (c *binaryClient) replyTo(op opcode) (packet, error) {
	reply, err := readReply(c.replies)
	if err == nil && (reply.op != op || reply.opaque != lineEnd) {
		err = errOutOfStep
	}
	return reply, err
}

// value is call for a request that must succeed.
func (c *binaryClient) value(request packet) ([]byte, error) {
	reply, err := c.call(request)
	if err != nil {
		return nil, err
	}
	if err := reply.err(); err != nil {
		return nil, err
	}
	return reply.value, nil
}

func (c *binaryClient) greet(username, password string) error {
	if username != "" {
		if err := c.logIn(username, password); err != nil {
			return err
		}
	}
	if _, err := c.get(helloKey); !errors.Is(err, ErrMiss) {
		return err
	}
	return nil
}

// logIn sends the password only to a server that asks for SASL PLAIN.
func (c *binaryClient) logIn(username, password string) error {
	offer, err := c.call(packet{op: opMechanisms})
	if err != nil {
		return err
	}
	if offer.status != statusOK { // it has no SASL, and asks for no password
		return nil
	}
	if !slices.Contains(strings.Fields(string(offer.value)), "PLAIN") {
		return fmt.Errorf("offers the SASL mechanisms %.80q: add plain to mech_list in its SASL configuration",
			offer.value)
	}
	// The reply's text stays out of the error, in case it repeats the request.
	reply, err := c.call(packet{op: opLogIn, key: "PLAIN", value: []byte("\x00" + username + "\x00" + password)})
	if err == nil && reply.status != statusOK {
		return errBadCredentials
	}
	return err
}

func (c *binaryClient) get(key string) ([]byte, error) {
	return c.value(packet{op: opGet, key: key})
}

// getMulti numbers its requests, so that replies need not repeat their keys. The
// reply to the closing no-op says that the keys not heard of are absent.
func (c *binaryClient) getMulti(keys []string, visit func(key string, item Item)) error {
	for i, key := range keys {
		request := packet{op: opGetQuietly, opaque: uint32(i), key: key}
		request.write(c.requests)
	}
	end := packet{op: opNoop, opaque: uint32(len(keys))}
	end.write(c.requests)
	if err := c.requests.Flush(); err != nil {
		return err
	}
	var next uint32 // the first request that may still be answered
	for {
		reply, err := readReply(c.replies)
		if err != nil {
			return err
		}
		awaited := reply.op == opGetQuietly && next <= reply.opaque && reply.opaque < end.opaque
		switch {
		case reply.status != statusOK && reply.status != statusNotFound:
			return reply.unexpected()
		case reply.op == end.op && reply.opaque == end.opaque:
			return nil
		case !awaited:
			return errOutOfStep
		case reply.status == statusOK:
			visit(keys[reply.opaque], Item{Value: reply.value, CAS: reply.cas})
		}
		next = reply.opaque + 1
	}
}

// storing returns a request to store an item, whose flags are 0.
func storing(op opcode, key string, item Item, expiration int32) packet {
	extras := binary.BigEndian.AppendUint32(make([]byte, 4, 8), uint32(expiration))
	return packet{op: op, extras: extras, key: key, value: item.Value, cas: item.CAS}
}

func (c *binaryClient) set(key string, value []byte, expiration int32) error {
	_, err := c.value(storing(opSet, key, Item{Value: value}, expiration))
	return err
}

func (c *binaryClient) compareAndSwap(key string, item Item, expiration int32) error {
	// Unlike a set with a version, a replace can never create the key, and memcached
	// does not delete the key when it has no room for the new value.
	op := opReplace
	if item.CAS == 0 {
		op = opAdd
	}
	reply, err := c.call(storing(op, key, item, expiration))
	if err != nil {
		return err
	}
	switch reply.status {
	case statusNotFound, statusExists, statusNotStored:
		return ErrConflict
	default:
		return reply.err()
	}
}

func (c *binaryClient) delete(key string) error {
	_, err := c.value(packet{op: opDelete, key: key})
	return err
}

func (c *binaryClient) increment(key string, delta uint64) (uint64, error) {
	var extras [20]byte // the delta, a first value, and an expiration that says not to create the key
	binary.BigEndian.PutUint64(extras[:], delta)
	binary.BigEndian.PutUint32(extras[16:], math.MaxUint32)
	total, err := c.value(packet{op: opIncrement, extras: extras[:], key: key})
	if err != nil {
		return 0, err
	}
	if len(total) != 8 {
		return 0, fmt.Errorf("damaged reply: a total of %d bytes", len(total))
	}
	return binary.BigEndian.Uint64(total), nil
}

// stats gets a reply for each statistic, and then one with no name.
func (c *binaryClient) stats(group string, visit func(name, value string)) error {
	reply, err := c.call(packet{op: opStat, key: group})
	for err == nil {
		if reply.status != statusOK {
			return fmt.Errorf("stats: %w: %.80q", ErrRefused, reply.value)
		}
		if reply.key == "" {
			return nil
		}
		visit(reply.key, string(reply.value))
		reply, err = c.replyTo(opStat)
	}
	return err
}

func (*binaryClient) eachKey(func(string, int)) error {
	return fmt.Errorf("%w: only the text protocol can list keys", ErrRefused)
}
