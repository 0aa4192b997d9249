package datagram

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxDatagramBytes is more than UDP can carry, and than a Unix socket lets through by default.
const maxDatagramBytes = 256 << 10

// socket is a bound address, and a goroutine that reads from it.
type socket struct {
	claim   io.Closer
	conn    packetConn
	raw     syscall.RawConn
	handle  Handler
	reading sync.WaitGroup
	// kernelDrops is the kernel's own count at the last look.
	kernelDrops uint32

	// mu is held from taking a datagram off the kernel's queue until the handler has
	// had it. So whoever finds the queue empty knows that nothing is on its way.
	mu        sync.Mutex
	buffer    []byte
	control   []byte
	truncated int64
}

func open(a Address, handle Handler) (*socket, error) {
	claimed, err := claim(a)
	if err != nil {
		return nil, err
	}
	conn, err := bind(a)
	if err != nil {
		return nil, errors.Join(err, claimed.Close())
	}
	s := &socket{
		claim:   claimed,
		conn:    conn,
		handle:  handle,
		buffer:  make([]byte, maxDatagramBytes),
		control: make([]byte, unix.CmsgSpace(int(unsafe.Sizeof(unix.Timeval{})))),
	}
	if err := s.setOptions(); err != nil {
		s.close()
		return nil, err
	}
	s.reading.Go(s.readUntilClosed)
	return s, nil
}

func (s *socket) setOptions() (err error) {
	s.raw, err = s.conn.SyscallConn()
	if err != nil {
		return err
	}
	return s.withDescriptor(func(fd int) error {
		return errors.Join(
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1),
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, kernelBufferBytes),
		)
	})
}

func (s *socket) withDescriptor(use func(fd int) error) error {
	var useErr error
	err := s.raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

// readUntilClosed leaves any failure for catchUp to meet and report.
func (s *socket) readUntilClosed() {
	// Returning now and then lets the socket be closed in a flood.
	const batch = 256
	readBatch := func(fd uintptr) (ready bool) {
		for range batch {
			if _, err := s.readOne(int(fd)); err != nil {
				return false
			}
		}
		return true
	}
	for s.raw.Read(readBatch) == nil {
		continue
	}
}

// readOne passes on one datagram. It fails with EAGAIN if none is waiting.
func (s *socket) readOne(fd int) (arrived time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size, controlSize, flags, _, err := unix.Recvmsg(fd, s.buffer, s.control, unix.MSG_DONTWAIT)
	if err != nil {
		return time.Time{}, err
	}
	arrived = arrival(s.control[:controlSize])
	if flags&unix.MSG_TRUNC != 0 {
		s.truncated++
		return arrived, nil
	}
	s.handle(s.buffer[:size], arrived.Unix())
	return arrived, nil
}

// arrival returns the time that the kernel stamped a datagram with. If the process
// was held up, that is earlier than now.
func arrival(control []byte) time.Time {
	if len(control) < unix.CmsgLen(int(unsafe.Sizeof(unix.Timeval{}))) {
		return time.Now()
	}
	// There is room for one message, and the stamp comes first.
	stamp := (*unix.Timeval)(unsafe.Pointer(&control[unix.CmsgLen(0)]))
	return time.Unix(stamp.Unix())
}

// catchUp reads all that arrived before now, and returns how many datagrams were
// dropped or cut short since the last call.
func (s *socket) catchUp(now time.Time) (dropped int64, err error) {
	err = s.withDescriptor(func(fd int) error {
		if err := s.readThrough(fd, now); err != nil {
			return err
		}
		drops, err := kernelDrops(fd)
		dropped = int64(drops - s.kernelDrops)
		s.kernelDrops = drops
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("reading a socket: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped += s.truncated
	s.truncated = 0
	return dropped, nil
}

func (s *socket) readThrough(fd int, now time.Time) error {
	for {
		arrived, err := s.readOne(fd)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return nil
		case err != nil:
			return err
		case arrived.After(now):
			return nil
		}
	}
}

// kernelDrops returns how many datagrams the kernel has dropped since the socket was made.
func kernelDrops(fd int) (uint32, error) {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return 0, fmt.Errorf("asking the kernel for its drops: %w", errno)
	}
	return info[unix.SK_MEMINFO_DROPS], nil
}

// close leaves a Unix socket's file, which the next listener replaces.
func (s *socket) close() {
	_ = s.conn.Close()
	s.reading.Wait()
	_ = s.claim.Close()
}
