package record

import "iter"

// SummaryPage returns a page of a summarized kind, with a summary for each column.
// appendTo appends a column's.
func SummaryPage(
	writer WriterID, id PageID, version int64, columns []Column, appendTo func(to []byte, column int) []byte,
) *Page {
	b := NewPageBuilder(writer, id)
	var row encoder
	var summary []byte
	for i, c := range columns {
		b.AddColumn(c)
		summary = appendTo(summary[:0], i)
		row.count(len(summary))
		row = append(row, summary...)
	}
	return b.encode(version, []Row{Row(row)})
}

// Summaries yields each column's index and encoded summary.
func (p *Page) Summaries() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		d := decoder{rest: p.Row(0)}
		for i := range p.columns {
			if !yield(i, d.bytes(d.count(1))) {
				return
			}
		}
	}
}
