package logformat

// Memory is all that a parser has learned from earlier lines and that changes how
// it reads later ones. Two that are equal read alike. The zero value is a file's start.
type Memory struct {
	current        *candidate
	lines          int64
	mix            mix
	columns        *columns
	stdout, stderr string
}

// Memory returns what the parser has learned so far.
func (p *Parser) Memory() Memory {
	const enough = 2 // no rule tells more lines from so many
	m := Memory{current: p.current, mix: p.mix}
	m.mix.combined = min(p.mix.combined, enough)
	m.mix.lines = min(p.mix.lines, enough)
	m.lines = m.mix.lines + min(p.lines-p.mix.lines, enough)
	if p.columns.count > 0 {
		m.columns = new(p.columns)
		m.columns.values = nil
		m.columns.stamp = nil
	}
	m.stdout = string(p.container.pending[0])
	m.stderr = string(p.container.pending[1])
	return m
}

// Recall puts a new parser in the state of any parser of the same format.
func (p *Parser) Recall(m Memory) {
	if m.current != nil {
		p.current = m.current
	}
	if m.columns != nil {
		p.columns = *m.columns
	}
	p.lines = m.lines
	p.mix = m.mix
	p.container.pending = [2][]byte{[]byte(m.stdout), []byte(m.stderr)}
}
