package accesslog

import (
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// Health is the state of the logs after the last read.
type Health struct {
	FilesOpen, FilesUnreadable, Series                 int
	LinesRead, LinesRejected, LinesExcluded, LinesLate int64
	UnreadBytes, SeriesFolded                          int64
	// Sockets has the fields of each log that comes by syslog.
	Sockets []record.HealthField
}

func (h *Health) addInput(input *Health) {
	h.FilesOpen += input.FilesOpen
	h.FilesUnreadable += input.FilesUnreadable
	h.UnreadBytes += input.UnreadBytes
	h.Sockets = append(h.Sockets, input.Sockets...)
}

func (h *Health) addLines(c *logcount.Counter) {
	h.LinesRead += c.Accepted + c.Rejected
	h.LinesRejected += c.Rejected
	h.LinesExcluded += c.Excluded
	h.LinesLate += c.Late
}

// fields returns the fields of the health point.
func (h *Health) fields() []record.HealthField {
	fields := []record.HealthField{
		{Name: "series_count", Value: int64(h.Series)},
		{Name: "series_folded", Value: h.SeriesFolded},
		{Name: "lines_read", Value: h.LinesRead},
		{Name: "lines_rejected", Value: h.LinesRejected},
		{Name: "lines_excluded", Value: h.LinesExcluded},
		{Name: "lines_late", Value: h.LinesLate},
		{Name: "files_open", Value: int64(h.FilesOpen)},
		{Name: "files_unreadable", Value: int64(h.FilesUnreadable)},
		{Name: "unread_bytes", Value: h.UnreadBytes},
	}
	return append(fields, h.Sockets...)
}
