package logformat

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// pastedFormat is a format string as it was taken out of a server's configuration.
type pastedFormat struct {
	// directive is what stood before it, such as "log_format main escape=json ".
	directive string
	text      string
}

var (
	// directive is what may stand before the quoted strings in a server's configuration.
	directive = regexp.MustCompile(`^(?:#.*\n\s*)*(?i:` +
		`(?:log_format|CustomLog)\s+\S+\s+|(?:LogFormat|log-format)\s+|` +
		`access_log_format\s*=\s*|--access-logformat(?:=|\s+)` +
		`)?(?:escape=\w+\s+)?`)
	quoted = regexp.MustCompile(`^\s*(?:#.*\n\s*)*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")`)
	// ending is what may follow them: nginx's semicolon, Apache's nickname or condition, and comments.
	ending = regexp.MustCompile(`^\s*(#.*\s*)*(;|[\w-]+|env=\S+)?\s*(#.*\s*)*$`)

	lineJoiner = strings.NewReplacer("\\\r\n", "", "\\\n", "")
	unescaper  = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t")
)

// compilePasted returns the template of a server's format string.
func compilePasted(spec string, need *Need) (*template, error) {
	pasted := unquote(spec)
	d := dialects[slices.IndexFunc(dialects, pasted.isIn)]
	format := pasted.text
	if d.prepare != nil {
		format = d.prepare(format)
	}
	if !d.knows(format) {
		return nil, errors.New("it has no variable that tells of a request, such as its time, status or size")
	}

	t, err := compile(d, format, need)
	if err != nil {
		return nil, err
	}
	t.jsonEscapes = strings.Contains(pasted.directive, "escape=json") || strings.HasPrefix(format, "{")
	return t, t.checkNeeds(need)
}

func (f pastedFormat) isIn(d *dialect) bool {
	if d.recognises == nil {
		return d.knows(f.text)
	}
	return d.recognises(f)
}

// checkNeeds refuses a format that lacks what a tag is made of.
func (t *template) checkNeeds(need *Need) error {
	for _, c := range []struct {
		role   role
		needed bool
		what   string
	}{
		{role: statusRole, needed: need.Status, what: "status for the tag code"},
		{role: hostRole, needed: need.Host, what: "host for the tag vhost"},
		{role: methodRole, needed: need.Method, what: "method for its tag"},
		{role: pathRole, needed: need.Path, what: "path for routes and exclusions"},
	} {
		if c.needed && !t.found[c.role] && !need.lenient {
			names := t.dialect.names[c.role]
			return fmt.Errorf("it has no %s: add %s", c.what, strings.Join(names[:min(len(names), 2)], " or "))
		}
	}
	return nil
}

// unquote finds the format itself, whether or not it was pasted with its directive and quotes.
func unquote(spec string) pastedFormat {
	attribute := tomcatPattern.FindStringSubmatch(spec)
	if attribute != nil {
		return pastedFormat{directive: "pattern", text: attribute[1] + attribute[2]}
	}

	spec = lineJoiner.Replace(spec)
	f := pastedFormat{directive: directive.FindString(spec)}
	body := spec[len(f.directive):]
	text, doubleQuoted, rest := joinQuoted(body)

	// Without a directive, `"$a" "$b"` is a format with quoted fields.
	hasQuotedFields := f.directive == "" && doubleQuoted > 1 && !strings.Contains(rest, ";")
	if text == "" || hasQuotedFields || !ending.MatchString(rest) {
		text = body
		if !xmlEntityAtEnd.MatchString(text) {
			text = strings.TrimSuffix(text, ";")
		}
	}
	f.text = strings.Trim(unescaper.Replace(text), " ")
	return f
}

var xmlEntityAtEnd = regexp.MustCompile(`&#?\w+;$`)

// joinQuoted joins the quoted strings that a text starts with, and counts those in double quotes.
func joinQuoted(text string) (joined string, doubleQuoted int, rest string) {
	for {
		match := quoted.FindStringSubmatch(text)
		if match == nil {
			return joined, doubleQuoted, text
		}
		joined += match[1] + match[2]
		if match[2] != "" {
			doubleQuoted++
		}
		text = text[len(match[0]):]
	}
}
