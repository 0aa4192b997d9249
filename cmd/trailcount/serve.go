package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/output/page"
	"github.com/trailcount/trailcount/internal/output/page/server"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

const passwordVariable = "TRAILCOUNT_PAGE_PASSWORD"

const serveUsage = `Usage: trailcount serve [flags]

Serves a page with the fleet's charts and tables, in which a click narrows the question.
It reads memcached, and never writes to it:

  trailcount serve --servers cache-1:11211 --prefix web

/api/show gives what show --json gives, as in /api/show?where=route%3D/checkout&at=20m.
A question's flags say what is asked where an address does not.

On any other address than loopback it needs a password, from ` + passwordVariable + `
or --page-password-file. It has no TLS: use a tunnel or a proxy for that.
`

// serving is a run of serve.
type serving struct {
	asking
	listen, passwordFile string
}

func runServe(args []string) error {
	var s serving
	o := s.newOptions()
	if err := o.parse(args); err != nil {
		return err
	}
	blocks, err := s.load(o)
	if err != nil {
		return err
	}
	address, access, err := s.access()
	if err != nil {
		return err
	}

	config := server.Config{
		Site:    page.Site{Windows: blocks[0].Windows, Flags: fleetFlags(o, blocks[0])},
		Default: page.View{Question: s.question, Order: s.order},
		Notes:   s.ignored,
		Access:  access,
		Log:     newLog(),
	}
	for _, block := range blocks {
		viewer, err := show.NewViewer(block, server.ViewerConfig, config.Log)
		if err != nil {
			return err
		}
		defer viewer.Close()
		config.Viewers = append(config.Viewers, viewer)
		config.Site.Prefixes = append(config.Site.Prefixes, string(block.Prefix))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	paceCollectorWithRoom(questionRoom)
	fmt.Printf("The page is at http://%s/\n", listener.Addr())
	return server.Serve(ctx, listener, config)
}

func (s *serving) newOptions() *options {
	o := newOptions(serveUsage)
	s.addFlags(o)
	o.StringVar(&s.listen, "listen", "127.0.0.1:9275", "the `ADDRESS` to serve on, as HOST:PORT")
	o.StringVar(&s.passwordFile, "page-password-file", "", "ask for the password in a `FILE`, with any user name")
	// The page watches and has JSON anyway. These let show's command line be pasted.
	o.Bool("watch", false, "")
	o.Bool("json", false, "")
	o.listOnly(append([]string{"listen", "page-password-file"}, askingFlags...)...)
	return o
}

// access returns the address to listen on, and who is answered there.
func (s *serving) access() (*net.TCPAddr, server.Access, error) {
	address, err := net.ResolveTCPAddr("tcp", s.listen)
	if err != nil {
		return nil, server.Access{}, fmt.Errorf("--listen: %w: write HOST:PORT, such as 127.0.0.1:9275", err)
	}
	password, err := s.password()
	if err != nil {
		return nil, server.Access{}, err
	}
	isLoopback := address.IP.IsLoopback()
	if !isLoopback && password == "" {
		return nil, server.Access{}, fmt.Errorf("--listen %s can be reached from other machines, so the page needs "+
			"a password: set %s, or give --page-password-file", s.listen, passwordVariable)
	}
	return address, server.Access{OnlyLocalNames: isLoopback, Password: password}, nil
}

// password returns "" if none is given. A file wins over the environment.
func (s *serving) password() (string, error) {
	if s.passwordFile == "" {
		return os.Getenv(passwordVariable), nil
	}
	content, err := os.ReadFile(s.passwordFile)
	if err != nil {
		return "", fmt.Errorf("--page-password-file: %w", err)
	}
	password := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if password == "" || strings.ContainsAny(password, "\r\n\x00") {
		return "", fmt.Errorf("--page-password-file: %s must hold the password on one line, in UTF-8", s.passwordFile)
	}
	return password, nil
}

// fleetFlags returns those with which another command finds the same fleet. It names each flag
// that it passes on, so that no secret is among them.
func fleetFlags(o *options, block *agent.Config) []string {
	if o.configFile != "" {
		return []string{"--config", o.configFile}
	}
	flags := []string{"--servers", strings.Join(o.block.Servers, ","), "--prefix", o.block.Prefix}
	addIfGiven := func(name, value string) {
		if o.given(name) != "" {
			flags = append(flags, "--"+name, value)
		}
	}
	var windows []string
	for _, length := range block.Windows.Lengths {
		windows = append(windows, length.String())
	}
	addIfGiven("protocol", o.block.Protocol)
	addIfGiven("windows", strings.Join(windows, ","))
	addIfGiven("delay", time.Duration(o.block.Delay).String())
	addIfGiven("expected-hosts", strconv.Itoa(o.block.ExpectedHosts))
	addIfGiven("max-series", strconv.Itoa(o.block.MaxSeries))
	return append(flags, keyFlags(o.block.Buckets)...)
}

func keyFlags(buckets []trailcount.Bucket) []string {
	var flags []string
	for _, bucket := range buckets {
		for _, key := range bucket.Keys {
			flags = append(flags, "--key", key)
		}
		for _, template := range bucket.Templates {
			flags = append(flags, "--template", template)
		}
	}
	return flags
}
