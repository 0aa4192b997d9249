package page

import (
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/mempool"
)

// These limit the charts. Each of the others is a click away, in its table.
const (
	maxCounterCharts = 12
	maxTimerCharts   = 6
)

// counterSection has the applications' counters, timers and keys. It has no shelves if there are none.
func (p *fleetPart) counterSection() document.Section {
	families := show.Families(slices.DeleteFunc(slices.Clone(p.fleet.Counters), show.Counter.IsTraffic))
	timers := slices.DeleteFunc(slices.Clone(p.fleet.Timers), func(t show.Timer) bool { return len(t.Tags) > 0 })

	section := document.Section{Title: "Counters and timers"}
	for _, family := range families[:min(len(families), maxCounterCharts)] {
		c := p.counterChart(p.counterName(family.Total), family.Total)
		c.Headline = p.headline("", p.cell(totalMeasure(family.Total.Name), p.counterPair(family.Total)))
		section.Charts = append(section.Charts, c)
	}
	for _, timer := range timers[:min(len(timers), maxTimerCharts)] {
		c := p.timerChart(timer.Name, timer.Timeline)
		c.Headline = p.headline("p99 ", p.cell(p99Measure, p.timerPair(timer)))
		section.Charts = append(section.Charts, c)
	}

	tables := []document.Table{p.counterTable(families), p.timerTable(), p.keyTable(), p.feedTable()}
	tables = slices.Concat(p.splitTables(), tables)
	tables = slices.DeleteFunc(tables, func(t document.Table) bool { return len(t.Rows) == 0 })
	if len(tables) > 0 {
		section.Shelves = []document.Shelf{{Tables: tables}}
	}
	return section
}

func (p *fleetPart) headline(lead string, cell document.Cell) document.Cell {
	if cell.Text == noNumber {
		return document.Cell{}
	}
	cell.Text = lead + cell.Text + " in " + p.fleet.Window
	return cell
}

func (p *fleetPart) counterName(c show.Counter) string {
	name := c.Name
	if c.Prefix != p.fleet.Prefix {
		name = mempool.Key(c.Prefix, c.Name)
	}
	return strings.TrimSpace(name + " " + tagsText(c.Tags))
}

// counterPair puts a counter's totals where [totalMeasure] reads them.
func (p *fleetPart) counterPair(c show.Counter) show.Pair {
	rowOf := func(c *show.Counter) show.Row {
		if c == nil {
			return show.Row{}
		}
		w, isKept := c.In(p.fleet.Window)
		isUncounted := w.Seconds == 0 && w.Sum == 0
		if !isKept || isUncounted {
			return show.Row{}
		}
		return show.Row{Requests: &show.Requests{Amount: show.Amount{Sum: w.Sum, Missing: w.Missing}}}
	}
	return show.Pair{Now: rowOf(&c), Before: rowOf(p.fleet.CounterBefore(c))}
}

func (p *fleetPart) timerPair(timer show.Timer) show.Pair {
	pair := show.Pair{Now: show.Row{Latency: &timer.Latency}}
	if before := p.fleet.TimerBefore(timer); before != nil {
		pair.Before.Latency = &before.Latency
	}
	return pair
}

// seriesCell leads to the question about one series, which then has the chart.
func (p *fleetPart) seriesCell(text, counter string, tags map[string]string) document.Cell {
	names := []string{question.Counter}
	values := []string{counter}
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		names = append(names, name)
		values = append(values, tags[name])
	}
	return document.Cell{Text: text, URL: p.view.narrowed(names, values).URL()}
}

// counterTable has each counter's total, and then the tagged series.
func (p *fleetPart) counterTable(families []show.Family) document.Table {
	var totals, tagged []show.Counter
	for _, family := range families {
		totals = append(totals, family.Total)
		tagged = append(tagged, family.Tagged...)
	}
	counters := slices.Concat(totals, tagged)

	table := p.newTable("Counters", "counters")
	table.Detail = "in " + p.fleet.Window
	table.Columns = []document.Column{textColumn("Counter"), textColumn("Origin"), numberColumn("Total")}
	for _, c := range counters[:p.limit(&table, len(counters))] {
		name := p.counterName(c)
		table.Rows = append(table.Rows, document.Row{Key: name, Cells: []document.Cell{
			p.seriesCell(name, c.Name, c.Tags),
			{Text: c.Origin},
			p.cell(totalMeasure(c.Name), p.counterPair(c)),
		}})
	}
	return table
}

func (p *fleetPart) timerTable() document.Table {
	timers := slices.Clone(p.fleet.Timers)
	slices.SortStableFunc(timers, func(a, b show.Timer) int { return min(len(a.Tags), 1) - min(len(b.Tags), 1) })

	table := p.newTable("Timers", "timers")
	table.Detail = "in " + p.fleet.Window
	measures := []measure{timedMeasure, p50Measure, p99Measure}
	table.Columns = []document.Column{textColumn("Timer")}
	for _, m := range measures {
		table.Columns = append(table.Columns, numberColumn(m.title))
	}
	for _, timer := range timers[:p.limit(&table, len(timers))] {
		name := strings.TrimSpace(timer.Name + " " + tagsText(timer.Tags))
		cells := []document.Cell{p.seriesCell(name, timer.Name, timer.Tags)}
		cells = append(cells, p.measureCells(measures, p.timerPair(timer))...)
		table.Rows = append(table.Rows, document.Row{Key: name, Cells: cells})
	}
	return table
}

func (p *fleetPart) splitTables() []document.Table {
	var tables []document.Table
	for _, split := range p.fleet.Splits {
		names := strings.Split(split.By, ",")
		table := p.newTable(split.Counter+" by "+question.List(names, "and"), "split", split.Counter)
		pairs := p.pairs(split.Rows, p.fleet.SplitBefore(split))
		p.addRows(&table, names, pairs, totalMeasure(split.Counter), timedMeasure, p50Measure, p99Measure)
		tables = append(tables, table)
	}
	return tables
}

func (p *fleetPart) keyTable() document.Table {
	table := p.newTable("Keys", "keys")
	table.Columns = []document.Column{textColumn("Key"), textColumn("Note"), numberColumn("Value now")}
	for _, key := range p.fleet.Keys[:p.limit(&table, len(p.fleet.Keys))] {
		value := noNumber
		if key.Value != nil {
			value = humanize.BigComma(new(big.Int).SetUint64(*key.Value))
		}
		name := mempool.Key(key.Prefix, key.Name)
		cells := []document.Cell{{Text: name}, {Text: key.Note}, {Text: value}}
		table.Rows = append(table.Rows, document.Row{Key: name, Cells: cells})
	}
	return table
}

// feedTable lists what feeds have refused, since they have no health point to say so.
func (p *fleetPart) feedTable() document.Table {
	table := p.newTable("Feeds", "feeds")
	table.Columns = []document.Column{textColumn("Host"), textColumn("What"), numberColumn("Since its start")}
	for _, w := range p.fleet.Writers {
		for _, name := range slices.Sorted(maps.Keys(w.Health)) {
			table.Rows = append(table.Rows, document.Row{Key: w.Host + " " + name, Cells: []document.Cell{
				{Text: w.Host},
				{Text: strings.ReplaceAll(name, "_", " ")},
				{Text: screen.Count(w.Health[name])},
			}})
		}
	}
	table.Rows = table.Rows[:p.limit(&table, len(table.Rows))]
	return table
}
