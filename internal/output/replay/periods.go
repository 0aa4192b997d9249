package replay

import (
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/output/points"
)

// printPeriods prints the host's totals of each period, and returns how many quiet stretches it left out.
func printPeriods(cfg *Config, counts counted, p *printer) (gaps int) {
	pages := counts.snapshot.Of(record.Period)
	id := record.Period.PageAt(int64(cfg.Period), counts.seconds.From)
	for len(pages) > 0 && p.err == nil {
		if pages[0].ID.Start-id.Start > maxQuietSeconds {
			id.Start = pages[0].ID.Start
			gaps++
		}
		parts := partsOf(id, pages)
		evidence := &coverage.Period{
			Head:    &counts.snapshot.Head,
			Span:    id.Range(),
			Counted: counts.seconds,
			Lost:    counts.lost,
		}
		totals := sums.Period(cfg.Prefix, evidence, parts, cfg.MaxSeries)
		for i := range totals {
			p.print(points.Period(&totals[i], cfg.Host))
		}
		pages = pages[len(parts):]
		id.Start += id.Width
	}
	return gaps
}

// partsOf returns those of the first pages that are of one period. A period with no request has none.
func partsOf(id record.PageID, pages []*record.Page) []*record.Page {
	n := 0
	for n < len(pages) && pages[n].ID.Start == id.Start {
		n++
	}
	return pages[:n]
}
