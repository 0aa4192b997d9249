package logformat

import "bytes"

// client returns the address of an entry's client, from its peer and its forwarded list.
func (p *Parser) client(e *Entry) []byte {
	// A format with no peer, such as Envoy's, has the list in its place.
	forwarded := e.forwarded
	if isAbsent(forwarded) {
		forwarded = nil
	}
	if forwarded != nil && !bytes.Equal(forwarded, e.peer) {
		p.findings |= foundForwarded
	}
	first := firstAddress(e.peer)
	isBare := len(first) == len(e.peer)
	peerIsList := !isBare && bytes.IndexByte(e.peer, ',') >= 0
	if peerIsList {
		p.findings |= foundForwarded
	}
	if p.walker == nil || (forwarded == nil && !peerIsList) {
		return first
	}

	peer := first
	if peerIsList {
		peer = e.peer
	}
	client := p.walker.Client(forwarded, peer)
	if len(client) == 0 {
		return first
	}
	return client
}

// isAbsent reports whether a field is empty, or has the dash that stands for that.
func isAbsent(field []byte) bool {
	return len(field) == 0 || string(field) == "-"
}

// firstAddress returns the first address of a list, without its port or brackets.
func firstAddress(list []byte) []byte {
	end := 0
	for end < len(list) && isDigitOrDot(list[end]) {
		end++
	}
	if end == len(list) { // as a plain IPv4 address has
		return list
	}

	list = bytes.Trim(list, `"`)
	address := list[:indexEither(list, ',', ' ')]
	if isAbsent(address) {
		return nil
	}
	if address[0] == '[' {
		address, _, _ = bytes.Cut(address[1:], []byte("]"))
	}
	address = withoutIPv6Mapping(address)
	host, port, hasColon := bytes.Cut(address, []byte(":"))
	if hasColon && bytes.IndexByte(port, ':') < 0 {
		return host
	}
	return address
}

// withoutIPv6Mapping turns ::ffff:192.0.2.5, which is an IPv4 client on an IPv6 socket, into 192.0.2.5.
func withoutIPv6Mapping(address []byte) []byte {
	const mapping = "::ffff:"
	isMapped := len(address) > len(mapping) && bytes.EqualFold(address[:len(mapping)], []byte(mapping))
	if isMapped && bytes.IndexByte(address, '.') >= 0 {
		return address[len(mapping):]
	}
	return address
}

// endsInAddress reports whether text that nothing names has the look of a forwarded list. Only
// its last member is looked at, since a proxy wrote that, and a client may have written the rest.
func endsInAddress(text []byte) bool {
	last := text[bytes.LastIndexAny(text, ", ")+1:]
	isLoneOrListed := len(last) == len(text) || bytes.IndexByte(text, ',') >= 0
	return isLoneOrListed && looksLikeAddress(firstAddress(last))
}

// looksLikeAddress reports whether text has the characters and the separators of an IP address.
func looksLikeAddress(text []byte) bool {
	dots := 0
	colons := 0
	letters := 0
	for _, b := range text {
		switch {
		case b == '.':
			dots++
		case b == ':':
			colons++
		case isHexLetter(b):
			letters++
		case !isDigit(b):
			return false
		}
	}
	isIPv4 := dots == 3 && colons == 0 && letters == 0
	isIPv6 := colons == 7 || (colons >= 2 && bytes.Contains(text, []byte("::")))
	return isIPv4 || isIPv6
}

// listPicker finds the forwarded list among fields that have no names.
type listPicker struct {
	list  []byte
	lists int
}

func (l *listPicker) offer(field []byte) {
	if endsInAddress(field) {
		l.list = field
		l.lists++
	}
}

// only returns the one field that looks like a list. Of several, a client may have written any.
func (l *listPicker) only() []byte {
	if l.lists != 1 {
		return nil
	}
	return l.list
}
