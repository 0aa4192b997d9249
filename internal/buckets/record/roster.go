package record

import "hash/crc32"

// Shards is the number of records that the roster is split into, so that
// writers seldom contend for one.
const Shards = 64

// Shard returns the part of the roster that lists the writer.
func (id WriterID) Shard() int { return int(id % Shards) }

// Member is a writer's entry in the roster.
type Member struct {
	Writer WriterID
	Origin Origin
	// Host is the [HostHash] of the writer's host name.
	Host uint32
	// Rank is the writer's [Candidacy] rank, or returningRank.
	Rank int64
	// Seen is the Unix second at which the writer last renewed the entry.
	Seen int64
}

// returningRank marks a writer of origin App that is expected back. It has no other
// use for a rank, and earlier releases pass over any that is not positive.
const returningRank = -1

// Member returns the writer's entry in the roster, as renewed at a second.
func (h *Head) Member(seen int64) Member {
	m := Member{Writer: h.Writer, Origin: h.Origin, Host: HostHash(h.Host), Rank: h.Rank, Seen: seen}
	if h.Source != "" {
		m.Rank = returningRank
	}
	return m
}

// Returns is [Head.Returns], for a writer whose head has not been read.
func (m Member) Returns() bool { return m.Origin == Log || m.Rank == returningRank }

// HostHash stands for a host name in the roster.
func HostHash(host string) uint32 { return crc32.Checksum([]byte(host), castagnoli) }

// EncodeRoster returns the record of one shard.
func EncodeRoster(members []Member) []byte {
	e := newEncoder(rosterLetter, 1, 16+32*len(members))
	e.count(len(members))
	for _, m := range members {
		e.id(m.Writer)
		e.count(int(m.Origin))
		e.int(int64(m.Host))
		e.int(m.Rank)
		e.int(m.Seen)
	}
	return e.finish()
}

// DecodeRoster returns the members of one shard.
func DecodeRoster(raw []byte) ([]Member, error) {
	d := newDecoder(raw, rosterLetter)
	members := make([]Member, d.count(12))
	for i := range members {
		members[i] = Member{Writer: d.id(), Origin: d.origin(), Host: uint32(d.int()), Rank: d.int(), Seen: d.second()}
	}
	if err := d.finish(); err != nil {
		return nil, err
	}
	return members, nil
}
