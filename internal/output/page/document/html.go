package document

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"

	"github.com/trailcount/trailcount/internal/output/page/chart"
	"github.com/trailcount/trailcount/internal/process/warn"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed chart.html
	chartHTML string
	//go:embed page.css
	styleSheet string
	//go:embed page.js
	script string
)

// Policy is the Content-Security-Policy of every document, as far as a meta element can give it.
var Policy = "default-src 'none'; style-src " + hashSource(styleSheet) + "; script-src " + hashSource(script) +
	"; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'"

func hashSource(text string) string {
	hash := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
}

var functions = template.FuncMap{
	"policy":     func() string { return Policy },
	"styleSheet": func() template.CSS { return template.CSS(styleSheet) },
	"script":     func() template.JS { return template.JS(script) },
	"plotWidth":  func() int { return chart.Width },
	"plotHeight": func() int { return chart.Height },
	// text keeps a log's control characters, such as those that reverse the words after them, off the page.
	"text": warn.Printable,
}

var page = template.Must(template.New("page").Funcs(functions).Parse(pageHTML + chartHTML))

// Write writes the document as HTML.
func (d *Document) Write(w io.Writer) error { return page.Execute(w, d) }
