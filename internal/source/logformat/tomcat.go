package logformat

import (
	"html"
	"regexp"
	"strings"
)

var (
	// tomcatPattern finds the attribute in server.xml, alone or in its <Valve>.
	tomcatPattern = regexp.MustCompile(`(?s)^(?:<Valve\b.*?\s)?pattern\s*=\s*(?:"([^"]*)"|'([^']*)')(?:[^>]*>)?$`)
	// tomcatOnly matches what no LogFormat of Apache's has: XML's quote, Java's dates, and some directives.
	tomcatOnly = regexp.MustCompile(`&quot;|&#34;|%\{[^}%]*(?:yy|HH)[^}%]*\}t|%\{(?:ns|fracsec)\}T|%\{peer\}a`)
)

// tomcat is Apache's dialect, but that its times are in Java's notation and tell when a request ended.
var tomcat = &dialect{
	server:         "Tomcat",
	title:          "Tomcat pattern",
	durationAdvice: "add %{ms}T to the pattern, in Tomcat and in format",

	recognises: func(f pastedFormat) bool { return f.directive == "pattern" || tomcatOnly.MatchString(f.text) },
	prepare:    prepareTomcat,
	variable:   apacheVariable,
	token:      func(match []string) token { return apacheToken(match, tomcatTimeVariable) },
	names:      tomcatNames(),
	units:      apacheUnits,
	caveats: map[string]string{
		"%D": "Tomcat's %D is milliseconds up to version 9 and microseconds from version 10, so it is not read: " +
			"in format, write %{ms}T or %{us}T in its place",
	},
	forms: map[string]form{"%r": requestLine},
}

func tomcatNames() roleNames {
	names := apacheNames
	names[durationRole] = []string{"%{ns}T", "%{us}T", "%{ms}T", "%{fracsec}T", "%T", "%{s}T"}
	names[clientRole] = []string{"%a", "%{remote}a", "%h", "%{peer}a", "%{x-forwarded-for}i", "%{x-real-ip}i"}
	return names
}

func prepareTomcat(pattern string) string {
	const common = `%h %l %u %t "%r" %s %b`
	switch pattern {
	case "common":
		return common
	case "combined":
		return common + ` "%{Referer}i" "%{User-Agent}i"`
	}
	return xmlEntity.ReplaceAllStringFunc(pattern, html.UnescapeString)
}

var xmlEntity = regexp.MustCompile(`&#?\w+;`)

func tomcatTimeVariable(argument string) *timeVariable {
	pattern, isStart := strings.CutPrefix(argument, "begin:")
	pattern = strings.TrimPrefix(pattern, "end:")
	layout, isWord := apacheTimeWords[pattern]
	if !isWord {
		layout = javaDatePiece.ReplaceAllStringFunc(pattern, strftimeForJava)
	}
	return &timeVariable{layout: parseTimeLayout(layout), isStart: isStart}
}

// javaDatePiece matches the pieces of a SimpleDateFormat that are not plain text.
var javaDatePiece = regexp.MustCompile(`'[^']*'|y+|M+|d+|D+|E+|H+|h+|m+|s+|S+|Z+|X+|z+|[A-Za-z%]`)

// strftimeForJava returns the conversion for such a piece, or one that cannot be read.
func strftimeForJava(piece string) string {
	switch {
	case piece == "''":
		return "'"
	case piece[0] == '\'':
		return strings.ReplaceAll(strings.Trim(piece, "'"), "%", "%%")
	case piece == "yy":
		return "%y"
	case strings.HasPrefix(piece, "MMM"):
		return "%b"
	}
	conversion, known := javaLetters[piece[0]]
	if !known {
		return "%?"
	}
	return conversion
}

var javaLetters = map[byte]string{
	'y': "%Y", 'M': "%m", 'd': "%d", 'D': "%j", 'E': "%a", 'H': "%H", 'h': "%I", 'a': "%p", 'm': "%M", 's': "%S",
	'S': "%f", 'Z': "%z", 'X': "%z", 'z': "%Z", '%': "%%",
}
