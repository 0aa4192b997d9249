package logformat

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const (
	// noticeBytes is as much of a line as shows that it is a notice.
	noticeBytes = 160
	// clueBytes is as much of a line as is searched for signs of a request.
	clueBytes = 16 << 10
)

// errorLog matches the lines of servers' error logs, which may quote a request.
var errorLog = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`#`,
	`(?:\d{4}/\d\d/\d\d [\d:]+|nginx:) \[(?:debug|info|notice|warn|error|crit|alert|emerg)\] `,
	`\[\w{3} \w{3} [ \d]\d [\d:.]+ \d{4}\] \[`, `AH\d{5}: `, // Apache
	`\[(?:NOTICE|WARNING|ALERT)\] +(?:\d+/\d+ )?\(\d+\)`, // HAProxy, and its failed handshakes and TCP connections
	`(?:\S+ )?\S+ \[[^\]]+\] \S+(?:/\S+: | \S+/\S+ -?\d+/-?\d+/\+?\d+ \+?\d+ \S\S )`,
	`\[\d{4}-\d\d-\d\d [\d:.]+\]\[\d+\]\[`, // Envoy
	`[IWEF]\d{4} [\d:.]+ +\d+ \S+:\d+\] `,  // Kubernetes' controllers
}, "|") + `)`)

// chatter matches the messages of servers and of containers' scripts, but also some access lines.
var chatter = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`(?:time=)?[\[\]"\d\s:./TZ+-]*(?:\w{3}-\d{4} [\d:]+\] )?(?:level=|\[)?(?i:trace|debug|info|notice|warn|warning|error|fatal|dbg|inf|wrn|err)[\]:\s]`,
	`\S*(?:entrypoint\S*|\.sh|\.envsh): `, `s6-rc: `, `[\d/]+ [\d:]+ http: `,
	`(?:\S+ )?(?:Proxy \S+ |(?:Backup )?Server \S+/\S+ |(?:backend|proxy) \S+ has no server|(?:Stopping|Pausing|Enabling) (?:proxy|frontend|backend) |(?:Health|Agent) check for )`,
}, "|") + `)`)

// isNotice reports whether a server wrote a line about itself.
func isNotice(line []byte) bool {
	start := line[:min(len(line), noticeBytes)]
	return errorLog.Match(start) || !hasClues(line) && chatter.Match(start)
}

// LooksLikeRequest reports whether a rejected line is probably an access line in
// some other format, rather than a message or a piece of a stack trace.
func LooksLikeRequest(line []byte) bool {
	if line = trim(line); isContainers(line) {
		if piece, ok := unwrap(line); ok {
			line, _ = piece.appendTo(nil)
		}
	}
	return looksLikeRequest(line)
}

func looksLikeRequest(line []byte) bool {
	_, message := cutSyslog(line)
	return hasClues(line) && !errorLog.Match(message[:min(len(message), noticeBytes)])
}

var methods = strings.Fields("GET POST HEAD PUT DELETE PATCH OPTIONS CONNECT PROPFIND")

// clues are the kinds of word that an access line has.
type clues struct {
	method, path, status, address, time, accessTime, number, level bool
	// words counts those that start with no digit, of which a message has many.
	words int
}

func hasClues(line []byte) bool {
	line = line[:min(len(line), clueBytes)]
	var c clues
	for start, i := 0, 0; i <= len(line); i++ {
		if i == len(line) || line[i] <= ' ' || !isLetter(line[i]) && !isDigit(line[i]) && strings.IndexByte(`"',;|=[]{}()\`, line[i]) >= 0 {
			if i > start {
				c.note(line[start:i])
			}
			start = i + 1
		}
	}
	return c.method && (c.status || c.path && c.address) ||
		c.status && !c.level && (c.accessTime || c.address && c.path || c.time && c.number && (c.path || c.address || c.words <= 1)) ||
		bytes.HasSuffix(line, []byte("/HTTP)")) // HAProxy without option httplog
}

func (c *clues) note(word []byte) {
	label := 0 // as in status:200
	for label < len(word) && (isLetter(word[label]) || word[label] == '_') {
		label++
	}
	if label+1 < len(word) && word[label] == ':' {
		word = word[label+1:]
	}
	value, n := number(word)
	switch {
	case word[0] == '/':
		c.path = true
	case !isDigit(word[0]):
		c.words++
		c.method = c.method || bytes.HasPrefix(word, []byte("HTTP/")) || slices.ContainsFunc(methods, func(m string) bool { return m == string(word) })
		c.level = c.level || bytes.EqualFold(word, []byte("error")) || bytes.EqualFold(word, []byte("warn")) || bytes.EqualFold(word, []byte("warning")) || string(word) == "msg"
	case n == 3 && len(word) == 3 && value >= 100 && value < 600 && !c.status:
		c.status = true
	case n == 10 && word[0] == '1' && n+fraction(word[n:]) == len(word), len(word) >= 20 && word[2] == '/' && word[11] == ':':
		c.time, c.accessTime = true, true
	case n+fraction(word[n:]) == len(word):
		c.number = true
	case bytes.Count(word, []byte(".")) == 3:
		c.address = true
	case bytes.Count(word, []byte(":")) >= 2:
		c.time = true
	}
}
