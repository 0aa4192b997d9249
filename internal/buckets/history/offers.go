package history

import (
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// maxOffersInHead is the bytes of a candidacy's lines that are in the head, which is sent each
// second. The rest are in pages, which are sent when they change, and which earlier releases skip.
const maxOffersInHead = 32 << 10

// moreOffers is the lines of a candidacy that are not in the head.
type moreOffers struct {
	text string
	// pages is nil after a change of the text, until the next snapshot.
	pages []*record.Page
}

// SetCandidacy says what the writer's agent offers to report. The first lines of its
// Keys are the ones that every release sees.
func (h *History) SetCandidacy(c record.Candidacy) {
	var rest string
	c.Keys, rest = cutLines(c.Keys, maxOffersInHead)
	h.head.Candidacy = c
	if rest != h.moreOffers.text {
		h.moreOffers = moreOffers{text: rest}
	}
}

// encode returns the pages, which get a version only if the text has changed.
func (m *moreOffers) encode(writer record.WriterID, version int64) []*record.Page {
	if m.pages != nil {
		return m.pages
	}
	for rest := m.text; rest != ""; {
		var part string
		part, rest = cutLines(rest, record.MaxNotesBytes)
		m.pages = append(m.pages, record.TextPage(writer, record.Offers, len(m.pages), version, []byte(part)))
	}
	return m.pages
}

// cutLines returns as many whole lines as fit in a number of bytes, and the rest. A line is far shorter than that.
func cutLines(text string, maxBytes int) (first, rest string) {
	if len(text) <= maxBytes {
		return text, ""
	}
	end := strings.LastIndexByte(text[:maxBytes], '\n') + 1
	if end == 0 {
		end = maxBytes
	}
	return text[:end], text[end:]
}
