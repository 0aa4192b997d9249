package coverage

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Servers that started within togetherSeconds of the first are a new cache, and
// not one that has lost a server.
const togetherSeconds = 60

// PerSecond is the evidence on the total of a counter that has a key for each second.
type PerSecond struct {
	Span window.Range
	// ClockSetBefore is the second after the one in which the reader found its clock set, or 0.
	ClockSetBefore int64
	// Servers has each distinct server, or nil for one that has never answered.
	Servers []*PerSecondServer
}

// PerSecondServer is the evidence on one server's keys.
type PerSecondServer struct {
	// Current is set if they have just been read up to the present, and ReadFrom is how far back.
	Current  bool
	ReadFrom int64
	// Lost are the seconds whose keys may hold too much or too little.
	Lost window.Ranges
	// Started is when the server did, or 0 if it does not tell. Backdated is set if it
	// has a key from before that, so that its start says nothing about its keys.
	Started   int64
	Backdated bool
}

// Coverage counts each server that breaks a rule of perSecondServerRules as missing,
// and at least one if the reader breaks a rule of perSecondRules.
func (p *PerSecond) Coverage() Coverage {
	cacheStartedBy := p.cacheStartedBy()
	c := Coverage{End: p.Span.To, Seconds: p.Span.After(p.began(cacheStartedBy))}
	for _, server := range p.Servers {
		evidence := perSecondServerIn{server: server, span: p.Span, cacheStartedBy: cacheStartedBy}
		if firstBroken(perSecondServerRules, evidence) != nil {
			c.Missing++
		}
	}
	if firstBroken(perSecondRules, p) != nil {
		return c.missingAtLeast(1)
	}
	return c
}

// Stale reports whether no server has been read all through the span. The total is
// then unknown, rather than short.
func (p *PerSecond) Stale() bool {
	return !slices.ContainsFunc(p.Servers, func(s *PerSecondServer) bool {
		return s != nil && s.Current && s.ReadFrom <= p.Span.From
	})
}

// cacheStartedBy returns the last second at which a server's start is part of the cache's.
func (p *PerSecond) cacheStartedBy() int64 {
	by := record.Never
	for _, server := range p.Servers {
		if server != nil {
			by = min(by, server.Started+togetherSeconds)
		}
	}
	return by
}

// began returns when counting began, which is when the cache did, unless it has older keys.
func (p *PerSecond) began(cacheStartedBy int64) int64 {
	var began int64
	for _, server := range p.Servers {
		switch {
		case server == nil:
		case server.Backdated:
			return 0
		case server.Started <= cacheStartedBy:
			began = max(began, server.Started)
		}
	}
	return began
}

var perSecondRules = []rule[*PerSecond]{
	{name: "the reader's clock was set in the stretch", broken: (*PerSecond).clockWasSet},
}

func (p *PerSecond) clockWasSet() bool { return p.ClockSetBefore > p.Span.From }

// perSecondServerRules are in order: the later ones are for a server that has answered.
var perSecondServerRules = []rule[perSecondServerIn]{
	{name: "has never answered", broken: perSecondServerIn.neverAnswered},
	{name: "has not been read up to the end", broken: perSecondServerIn.behind},
	{name: "has not been read back to the start", broken: perSecondServerIn.readTooLittle},
	{name: "lost keys in the stretch", broken: perSecondServerIn.lostKeys},
	{name: "was restarted in the stretch", broken: perSecondServerIn.restarted},
}

// perSecondServerIn is one server in one span.
type perSecondServerIn struct {
	server         *PerSecondServer
	span           window.Range
	cacheStartedBy int64
}

func (s perSecondServerIn) neverAnswered() bool { return s.server == nil }

func (s perSecondServerIn) behind() bool { return !s.server.Current }

func (s perSecondServerIn) readTooLittle() bool { return s.server.ReadFrom > s.span.From }

func (s perSecondServerIn) lostKeys() bool { return s.server.Lost.Overlaps(s.span) }

func (s perSecondServerIn) restarted() bool {
	return !s.server.Backdated && s.server.Started > max(s.span.From, s.cacheStartedBy)
}
