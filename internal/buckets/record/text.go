package record

// MaxNotesBytes limits one part of a text, so that its page is within [MaxBytes].
const MaxNotesBytes = MaxBytes - 100

// TextPage returns one part of a page whose only row is a text of at most [MaxNotesBytes].
func TextPage(writer WriterID, kind Kind, part int, version int64, text []byte) *Page {
	id := PageID{Kind: kind, Width: 1, Part: int32(part)}
	return NewPageBuilder(writer, id).encode(version, []Row{text})
}

// NotesPages returns a page for each part of some notes, or nil if one is too long.
func NotesPages(writer WriterID, version int64, parts [][]byte) []*Page {
	var pages []*Page
	for i, text := range parts {
		if len(text) > MaxNotesBytes {
			return nil
		}
		pages = append(pages, TextPage(writer, Notes, i, version, text))
	}
	return pages
}
