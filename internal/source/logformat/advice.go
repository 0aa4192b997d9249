package logformat

import (
	"fmt"
	"net/netip"

	"github.com/trailcount/trailcount/internal/source/proxies"
)

// Findings is a set of things that parsers have noticed in their lines, and that
// a user should hear of. Those of several parsers are combined with |.
type Findings uint8

const (
	// foundForwarded: a line had a forwarded list. It is looked for only if the client is needed.
	foundForwarded Findings = 1 << iota
	// foundConnection: a line was a TCP connection.
	foundConnection
	// foundNoUnit: a line had a duration whose unit cannot be told.
	foundNoUnit
	// foundWholeNumber: a duration that usually is seconds with a fraction was a whole number.
	foundWholeNumber
	// foundEarlyLine: a line was written before its request had ended.
	foundEarlyLine
)

// Findings returns what the parser has noticed in all its lines so far.
func (p *Parser) Findings() Findings { return p.findings }

// WhyNoRequests says why lines of which none was counted or rejected had no request. It may be "".
func (found Findings) WhyNoRequests() string {
	if found&foundConnection == 0 {
		return ""
	}
	return "its lines are TCP connections, which are not requests: in HAProxy, set mode http and option httplog"
}

// ProxyAdvice names the option trusted_proxies if the client with most requests seems to be a proxy. It may be "".
func (f *Format) ProxyAdvice(found Findings, topClient string) string {
	if found&foundForwarded == 0 || f.need.Proxies != nil || !isPrivate(topClient) {
		return ""
	}
	return fmt.Sprintf("the top client, %s, is a private address, and lines have a forwarded list: "+
		`if it is a proxy of yours, set trusted_proxies = ["private"] (--trusted-proxies private), `+
		"or list your proxies there", topClient)
}

// Advice says what is doubtful in the format or in its lines, and how to mend that.
func (f *Format) Advice(found Findings) []string {
	var advice []string
	if found&foundEarlyLine != 0 {
		advice = append(advice, "with option logasap, HAProxy logs a request before it has ended, "+
			"so such lines have neither a size nor a duration: remove the option to get them")
	}
	if !f.need.Duration {
		return advice
	}
	if found&foundWholeNumber != 0 {
		advice = append(advice, "the durations are whole numbers, as with Caddy's duration_format, "+
			"so their unit cannot be told and they are not read: "+
			`name it, as in format = "json duration=duration:ms", or :ns or :s`)
	}
	if found&foundNoUnit != 0 {
		advice = append(advice, "lines have a duration whose unit cannot be told, so it is not read: "+
			`name the field and its unit after json, logfmt or ltsv, as in format = "json duration=duration:ms"`)
	}
	if f.pasted != nil && f.pasted.durationCaveat != "" {
		advice = append(advice, f.pasted.durationCaveat)
	}
	return advice
}

func isPrivate(client string) bool {
	address, err := netip.ParseAddr(client)
	return err == nil && proxies.IsPrivate(address)
}

// DurationAdvice says what to add to a server's format so that its lines have a
// duration. The name is that of [Parser.Name].
func (f *Format) DurationAdvice(name string) string {
	for _, c := range f.candidates {
		if c.name == name {
			return c.durationAdvice
		}
	}
	return f.candidates[0].durationAdvice
}
