package datagram

import (
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	udp      = "udp"
	unixgram = "unixgram"

	// maxPathBytes is what fits in the address of a Unix socket.
	maxPathBytes = 107
)

// Address is where to listen, as in udp://127.0.0.1:8125 or unixgram:///run/statsd.sock.
type Address struct {
	network string
	// place is host:port, or a path.
	place string
}

// IsAddress reports whether a text is meant as an address, and not as a file's name.
func IsAddress(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && !strings.ContainsAny(scheme, `/\*?[{.`)
}

// ParseAddress checks an address. It looks up no name.
func ParseAddress(text string) (Address, error) {
	network, place, _ := strings.Cut(strings.TrimSpace(text), "://")
	a := Address{network: strings.ToLower(network), place: place}
	switch a.network {
	case udp:
		_, port, _ := net.SplitHostPort(place) // an error leaves the port empty
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Address{}, fmt.Errorf("%.80q needs a host and a port, as in udp://127.0.0.1:8125", text)
		}
	case unixgram:
		if !filepath.IsAbs(place) || len(place) > maxPathBytes {
			return Address{}, fmt.Errorf("%.160q needs an absolute path of up to %d bytes, "+
				"as in unixgram:///run/app/in.sock",
				text, maxPathBytes)
		}
		a.place = filepath.Clean(place)
	default:
		return Address{}, fmt.Errorf("%.80q is neither udp://HOST:PORT nor unixgram:///PATH", text)
	}
	return a, nil
}

func (a Address) String() string { return a.network + "://" + a.place }
