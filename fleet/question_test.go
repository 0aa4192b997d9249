package fleet_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

// shipParcels has three instances of a service count parcels, and finish.
func shipParcels(cfg fleet.Config) {
	for i, country := range []string{"se", "de", "se"} {
		cfg.Hostname = fmt.Sprint("app-", i)
		writer, err := fleet.NewWriter(cfg)
		if err != nil {
			log.Fatal(err)
		}
		parcels, err := writer.Counter("parcels", map[string]string{"country": country})
		if err != nil {
			log.Fatal(err)
		}
		parcels.Add(int64(10 + i))
		if err := writer.Close(); err != nil {
			log.Fatal(err)
		}
	}
}

func ExampleReader_Ask() {
	cfg := fleet.Config{Memcached: mempool.Config{Servers: servers}, Prefix: "freight"}
	shipParcels(cfg)
	reader, err := fleet.NewReader(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()
	time.Sleep(3 * time.Second) // windows end 2 s before the present

	answer, err := reader.Ask(context.Background(), fleet.Question{
		Window:  5 * time.Minute,
		Where:   []string{"counter=parcels", "country=se", "host!=app-1"},
		By:      []string{"host"},
		Require: []string{"requests>=20"},
	})
	if err != nil {
		log.Panic(err)
	}
	for _, total := range answer.Totals {
		fmt.Println(total.Counter, total.Tags, total.Sum, "missing", total.Missing)
	}
	fmt.Println(answer.Holds(), answer.Checks[0].Text)
	// Output:
	// parcels map[] 22 missing 0
	// parcels map[host:app-0] 10 missing 0
	// parcels map[host:app-2] 12 missing 0
	// true requests>=20 holds: requests is 22
}

func TestAskTellsItsErrorsApart(t *testing.T) {
	t.Parallel()
	cfg := config(t)
	shipParcels(cfg)
	reader, err := fleet.NewReader(cfg)
	require.NoError(t, err)
	defer reader.Close()

	for _, bad := range []fleet.Question{{Where: []string{"country"}}, {By: []string{"city"}}, {Require: []string{"p99<3"}}} {
		_, err = reader.Ask(t.Context(), bad)
		require.ErrorIs(t, err, fleet.ErrBadQuestion)
	}
	for _, old := range []fleet.Question{{At: time.Now().Add(-3 * time.Hour)}, {Compare: 3 * time.Hour}} {
		_, err = reader.Ask(t.Context(), old)
		require.ErrorIs(t, err, fleet.ErrNotKept)
	}
	testbed.Eventually(t, func() error {
		answer, err := reader.Ask(t.Context(), fleet.Question{Window: time.Minute, Compare: time.Second})
		if err == nil && (answer.Before.Totals[0].Sum != 33 || answer.End.Sub(answer.Before.End) != time.Second) {
			err = fmt.Errorf("got %+v before %v", answer.Before, answer.End)
		}
		return err
	})
}

// hangingUpOn returns the address of a relay to a server, which ends any connection that sends a line.
func hangingUpOn(t *testing.T, server, refused string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer func() { _ = upstream.Close() }()
		go func() { _, _ = io.Copy(client, upstream) }()
		for lines := bufio.NewScanner(client); lines.Scan() && lines.Text() != "get "+refused && lines.Text() != "gets "+refused; {
			fmt.Fprint(upstream, lines.Text(), "\r\n")
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func TestKeysThatCannotBeReadAreAnError(t *testing.T) {
	t.Parallel()
	cfg := config(t)
	shipParcels(cfg)
	// Only the reading of keys asks for this record alone.
	cfg.Memcached.Servers = []string{hangingUpOn(t, servers[0], mempool.Key(cfg.Prefix, record.NonceName))}
	reader, err := fleet.NewReader(cfg)
	require.NoError(t, err)
	defer reader.Close()
	testbed.Eventually(t, func() error {
		totals, err := reader.Totals(t.Context())
		require.Error(t, err)
		if len(totals) == 0 || totals[0].Sum != 33 {
			return fmt.Errorf("got %v: %w", totals, err)
		}
		require.ErrorIs(t, err, fleet.ErrKeysUnread)
		require.NotErrorIs(t, err, fleet.ErrNoAnswer)
		return nil
	})
}
