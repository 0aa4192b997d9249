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

// WriteCSV writes the table, or one row of totals if there is none. The columns depend on the
// flags alone. If the report compares, each row goes on with the earlier span's figures.
func (r *Report) WriteCSV(out io.Writer) error {
	w := csv.NewWriter(out)
	write := func(cells ...[]string) { _ = w.Write(slices.Concat(cells...)) } // w.Error has any failure
	if r.Before == nil {
		write(r.nameTitles(), r.figureTitles(""))
		for _, row := range r.csvRows() {
			write(r.nameCells(&row), r.figureCells(&row))
		}
	} else {
		write(r.nameTitles(), r.figureTitles(""), r.ifPeriods("before_"+string(r.Per)), r.figureTitles("before_"))
		for _, c := range r.csvChanges() {
			write(r.nameCells(&c.Now), r.figureCells(&c.Now), r.ifPeriods(c.Before.Period), r.figureCells(&c.Before))
		}
	}
	w.Flush()
	return w.Error()
}

// HasTable reports whether the question splits the requests into rows.
func (r *Report) HasTable() bool { return r.Per != "" || len(r.Question.By) > 0 }

func (r *Report) csvRows() []Row {
	if r.HasTable() {
		return r.Rows
	}
	return []Row{{Totals: r.Totals}}
}

func (r *Report) csvChanges() []RowChange {
	if r.HasTable() {
		return r.Changes.Rows
	}
	return []RowChange{{Now: Row{Totals: r.Totals}, Before: Row{Totals: r.Before.Totals}}}
}

// ifPeriods returns a cell if the table has periods, and otherwise none.
func (r *Report) ifPeriods(cell string) []string {
	if r.Per == "" {
		return nil
	}
	return []string{cell}
}

func (r *Report) nameTitles() []string {
	titles := r.ifPeriods(string(r.Per))
	for _, name := range r.Question.By {
		titles = append(titles, asText(name))
	}
	return titles
}

func (r *Report) nameCells(row *Row) []string {
	cells := r.ifPeriods(row.Period)
	for _, name := range r.Question.By {
		cells = append(cells, asText(row.Tags[name]))
	}
	return cells
}

func (r *Report) figureTitles(prefix string) []string {
	titles := []string{"requests", "bytes"}
	for _, class := range ClassNames {
		titles = append(titles, "status_"+class)
	}
	if r.Per == "" {
		titles = append(titles, points.DurationFields[:]...)
	}
	titles = append(titles, "partly_folded")
	for i, title := range titles {
		titles[i] = prefix + title
	}
	return titles
}

func (r *Report) figureCells(row *Row) []string {
	bytes := ""
	if row.Bytes != nil {
		bytes = strconv.FormatInt(*row.Bytes, 10)
	}
	cells := []string{strconv.FormatInt(row.Requests, 10), bytes}
	for _, n := range row.Status.List() {
		cells = append(cells, strconv.FormatInt(n, 10))
	}
	if r.Per == "" {
		cells = append(cells, latencyCells(row.Latency)...)
	}
	return append(cells, strconv.FormatBool(row.PartlyFolded))
}

func latencyCells(latency *Latency) []string {
	cells := make([]string, len(points.DurationFields))
	if latency != nil {
		for i, ms := range latency.Millis() {
			cells[i] = strconv.FormatFloat(ms, 'f', 3, 64)
		}
	}
	return cells
}
