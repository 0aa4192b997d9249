//go:build !linux

package datagram

import (
	"errors"
	"time"
)

var errNotLinux = errors.New("it needs Linux, which says when it has dropped a datagram")

type socket struct{}

func open(Address, Handler) (*socket, error) { return nil, errNotLinux }

func (*socket) catchUp(time.Time) (dropped int64, err error) { return 0, errNotLinux }

func (*socket) close() {}
