package report

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/trailcount/trailcount/internal/output/points"
)

// WriteJSON writes the whole report as one object.
func (r *Report) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// formula finds where a spreadsheet would start one: in a cell, or after a
// semicolon, at which those of many countries split a line.
var formula = regexp.MustCompile(`(^|;)([ "]*[-=+@－＝＋＠])`)

func asText(cell string) string { return formula.ReplaceAllString(cell, "$1'$2") }

// WriteCSV writes the table, or one row of totals if there is none. The columns
// depend on the flags alone.
func (r *Report) WriteCSV(out io.Writer) error {
	w, rows, header := csv.NewWriter(out), r.Rows, []string{}
	if r.per != "" {
		header = append(header, string(r.per))
	} else if len(r.tags) == 0 {
		rows = []Row{{Totals: r.Totals}}
	}
	for _, tag := range r.tags {
		header = append(header, asText(tag))
	}
	header = append(header, "requests", "bytes")
	for _, class := range classNames {
		header = append(header, "status_"+class)
	}
	if r.per == "" {
		header = append(header, points.DurationFields[:]...)
	}
	_ = w.Write(append(header, "partly_folded")) // Error has it
	for _, row := range rows {
		cells := r.names(&row, asText)
		cells = append(cells, strconv.FormatInt(row.Requests, 10), "")
		if row.Bytes != nil {
			cells[len(cells)-1] = strconv.FormatInt(*row.Bytes, 10)
		}
		for _, n := range row.Status.list() {
			cells = append(cells, strconv.FormatInt(n, 10))
		}
		if row.Latency != nil {
			for _, ms := range row.Latency.Millis() {
				cells = append(cells, strconv.FormatFloat(ms, 'f', 3, 64))
			}
		}
		_ = w.Write(slices.Concat(cells, make([]string, len(header)-len(cells)), []string{strconv.FormatBool(row.PartlyFolded)}))
	}
	w.Flush()
	return w.Error()
}

// names returns a row's period, if it has one, and its tags' values.
func (r *Report) names(row *Row, escape func(string) string) (cells []string) {
	if r.per != "" {
		cells = append(cells, row.Period)
	}
	for _, tag := range r.tags {
		cells = append(cells, escape(row.Tags[tag]))
	}
	return cells
}
