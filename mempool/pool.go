// Package mempool talks to memcached over a fixed number of connections.
//
// A [Pool] holds one [Server] for each address. A Server opens its connections
// at the start, lends each to one caller at a time, and replaces those that
// break; it never has more than the configured number. A [Bucket] is a key
// prefix on a pool, and places each key on the server that spymemcached's
// CRC_HASH would choose.
//
// Every type is safe for concurrent use. A call ends by its context's deadline
// or, if it has none, after the pool's timeout.
package mempool

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The values that stand in for zeros in a [Config].
const (
	DefaultConnections = 5
	DefaultTimeout     = time.Second
)

// maxConnections is the whole of memcached's default connection limit.
const maxConnections = 1024

// Protocol is one of memcached's two protocols. Both reach the same items.
type Protocol string

const (
	// Text is the default. Proxies speak it, and only it can list keys.
	Text Protocol = "text"
	// Binary is for servers that require it, or SASL.
	Binary Protocol = "binary"
)

// Config describes a pool. Only Servers is required.
type Config struct {
	// Servers are "host:port", a host alone for port 11211, or the path of a
	// Unix socket. Names are resolved at each dial.
	Servers []string
	// Connections is the number kept open to each server.
	Connections int
	// Timeout limits a dial, and a call whose context has no deadline.
	Timeout time.Duration
	// TLS turns on encryption. Unless it names a server, each certificate is
	// verified against the host in Servers.
	TLS *tls.Config
	// Username and Password are sent only to a server that asks for them: by text
	// authentication (memcached -Y) or, in the binary protocol, by SASL PLAIN
	// (memcached -S). Without TLS they travel unencrypted.
	Username, Password string
	// Protocol is [Text] if empty.
	Protocol Protocol
}

// Pool is a list of servers with their connections.
type Pool struct {
	servers []*Server
	close   func()
}

// New starts a pool with connections of its own. It fails only on a bad
// Config: servers are dialled in the background, for as long as it takes.
func New(cfg Config) (*Pool, error) {
	return open(cfg, startServer, (*Server).stop)
}

// Shared is like [New], but uses the connections of any other shared pool in
// the process that has the same server, number of connections, protocol,
// credentials and TLS pointer. The Timeout of the first applies to all.
func Shared(cfg Config) (*Pool, error) {
	return open(cfg, shared.acquire, shared.release)
}

func open(cfg Config, start func(endpoint, time.Duration) *Server, stop func(*Server)) (*Pool, error) {
	endpoints, err := cfg.endpoints()
	if err != nil {
		return nil, err
	}
	p := new(Pool)
	for _, e := range endpoints {
		p.servers = append(p.servers, start(e, cmp.Or(cfg.Timeout, DefaultTimeout)))
	}
	p.close = sync.OnceFunc(func() {
		for _, s := range p.servers {
			stop(s)
		}
	})
	return p, nil
}

// Close closes the connections that no other pool shares.
func (p *Pool) Close() { p.close() }

// Servers returns the servers in their configured order.
func (p *Pool) Servers() []*Server { return slices.Clone(p.servers) }

// place picks a key's server as spymemcached's CRC_HASH does.
func (p *Pool) place(key string) *Server {
	hash := crc32.ChecksumIEEE([]byte(key)) >> 16 & 0x7fff
	return p.servers[int(hash)%len(p.servers)]
}

// Validate reports what [New] would refuse, without dialling.
func (c Config) Validate() error {
	_, err := c.endpoints()
	return err
}

func (c Config) endpoints() ([]endpoint, error) {
	if err := c.checkOptions(); err != nil {
		return nil, err
	}
	var endpoints []endpoint
	for _, server := range c.Servers {
		network, addr, ok := parseAddress(strings.TrimSpace(server))
		if !ok {
			return nil, fmt.Errorf("servers: %q is neither host:port nor the path of a socket", server)
		}
		e := endpoint{
			network:     network,
			addr:        addr,
			connections: cmp.Or(c.Connections, DefaultConnections),
			protocol:    cmp.Or(c.Protocol, Text),
			tls:         c.TLS,
			username:    c.Username,
			password:    c.Password,
		}
		if slices.Contains(endpoints, e) {
			return nil, fmt.Errorf("servers: %q is listed twice", server)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

// checkOptions checks all but the servers' addresses.
func (c Config) checkOptions() error {
	protocol := cmp.Or(c.Protocol, Text)
	credentials := c.Username + c.Password
	switch {
	case protocol != Text && protocol != Binary:
		return fmt.Errorf("protocol: %q is neither text nor binary", c.Protocol)
	case len(c.Servers) == 0:
		return errors.New("servers: none given")
	case c.Connections < 0 || c.Connections > maxConnections:
		return fmt.Errorf("connections: %d is not between 1 and %d", c.Connections, maxConnections)
	case c.Timeout < 0:
		return fmt.Errorf("timeout: %v is negative", c.Timeout)
	case (c.Username == "") != (c.Password == ""):
		return errors.New("username and password: give both or neither")
	case protocol == Text && strings.ContainsAny(credentials, " \r\n"):
		return errors.New("username and password: memcached's text protocol allows no space or line break in them")
	case protocol == Binary && strings.ContainsAny(credentials, "\x00\r\n"):
		return errors.New("username and password: they may have no line break or zero byte")
	}
	return nil
}

func parseAddress(s string) (network, addr string, ok bool) {
	if strings.Contains(s, "/") {
		isURL := strings.Contains(s, "://")
		return "unix", s, !isURL
	}
	if !strings.Contains(s, ":") {
		s += ":11211"
	}
	host, port, err := net.SplitHostPort(s)
	if err != nil || host == "" || strings.ContainsAny(host, " ,") {
		return "", "", false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return "tcp", s, err == nil && number > 0
}

// registry counts the users of each shared server.
type registry struct {
	mu      sync.Mutex
	servers map[endpoint]*Server
	users   map[*Server]int
}

var shared = registry{servers: map[endpoint]*Server{}, users: map[*Server]int{}}

func (r *registry) acquire(e endpoint, timeout time.Duration) *Server {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.servers[e] == nil {
		r.servers[e] = startServer(e, timeout)
	}
	r.users[r.servers[e]]++
	return r.servers[e]
}

func (r *registry) release(s *Server) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.users[s]--
	if r.users[s] == 0 {
		delete(r.users, s)
		delete(r.servers, s.endpoint)
		s.stop()
	}
}
