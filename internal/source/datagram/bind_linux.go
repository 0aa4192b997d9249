package datagram

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
)

// packetConn is a UDP or a Unix socket.
type packetConn interface {
	io.Closer
	syscall.Conn
}

// claim tells other agents that the address is an agent's, until it is closed. It is an
// abstract socket, which the kernel frees with the process, and which is seen as far as a port is.
func claim(a Address) (io.Closer, error) {
	name := fmt.Sprintf("@trailcount-%x", sha256.Sum256([]byte(a.String())))
	conn, err := net.ListenPacket(unixgram, name)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, ErrOtherAgent
	}
	return conn, err
}

func bind(a Address) (packetConn, error) {
	if a.network == unixgram {
		removeIfAbandoned(a.place)
	}
	conn, err := net.ListenPacket(a.network, a.place)
	if err != nil {
		return nil, explain(a, err)
	}
	if a.network == unixgram {
		// Senders run as other users. The folder's permissions say who may reach the socket.
		if err := os.Chmod(a.place, 0o666); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn.(packetConn), nil
}

// removeIfAbandoned removes the socket of a process that has ended.
func removeIfAbandoned(path string) {
	if !isSocket(path) {
		return
	}
	conn, err := net.Dial(unixgram, path)
	switch {
	case err == nil:
		_ = conn.Close()
	case errors.Is(err, syscall.ECONNREFUSED):
		_ = os.Remove(path) // if it stays, binding fails
	}
}

func isSocket(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

// explain gives a failure to bind its fix.
func explain(a Address, err error) error {
	taken := errors.Is(err, syscall.EADDRINUSE)
	switch {
	case taken && a.network == unixgram && !isSocket(a.place):
		return errors.New("a file that is no socket has that path: choose another")
	case taken:
		return ErrInUse
	case errors.Is(err, fs.ErrPermission) && a.network == udp:
		return errors.New("permission denied: choose a port above 1023")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: its folder must exist, and this user must be able to write there", errors.Unwrap(err))
	}
	return err
}
