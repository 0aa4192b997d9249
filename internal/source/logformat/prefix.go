package logformat

import "encoding/binary"

const prefixBytes = 32

// prefix is some text that the next line is likely to repeat. It is compared as four
// words, with no call or loop. With bytes.HasPrefix, a replay of JSON takes 15 % more.
type prefix struct {
	length int
	// words has the text, and masks has ones where the text is.
	words, masks [prefixBytes / 8]uint64
}

// set takes a text of at most prefixBytes.
func (p *prefix) set(text []byte) {
	*p = prefix{length: len(text)}
	for i, b := range text {
		shift := i % 8 * 8
		p.words[i/8] |= uint64(b) << shift
		p.masks[i/8] |= 0xff << shift
	}
}

// canCompare reports whether starts may be called. It loads prefixBytes, which may
// reach past a line into its buffer, and masks those that do not matter.
func (p *prefix) canCompare(text []byte) bool {
	return p.length <= len(text) && cap(text) >= prefixBytes
}

func (p *prefix) starts(text *[prefixBytes]byte) bool {
	return binary.LittleEndian.Uint64(text[0:])&p.masks[0] == p.words[0] &&
		binary.LittleEndian.Uint64(text[8:])&p.masks[1] == p.words[1] &&
		binary.LittleEndian.Uint64(text[16:])&p.masks[2] == p.words[2] &&
		binary.LittleEndian.Uint64(text[24:])&p.masks[3] == p.words[3]
}

// firstBytes returns what starts takes, of a text for which canCompare is true.
func firstBytes(text []byte) *[prefixBytes]byte {
	return (*[prefixBytes]byte)(text[:prefixBytes])
}
