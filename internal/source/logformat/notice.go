package logformat

import (
	"regexp"
	"strings"
)

// noticeBytes is as much of a line as shows that it is a notice.
const noticeBytes = 160

func anyAtStart(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join(patterns, "|") + `)`)
}

// haproxyStart is the client, the time and the frontend, with which HAProxy's own lines begin.
const haproxyStart = `(?:\S+ )?\S+ \[[^\]]+\] \S+`

// connections matches HAProxy's lines in mode tcp, with option tcplog and without.
var connections = anyAtStart(
	haproxyStart+` \S+/\S+ -?\d+/-?\d+/\+?\d+ \+?\d+ \S\S `,
	`(?:\S+ )?Connect from \S+ to \S+ \(\S+/TCP\)`,
)

// errorLog matches the lines of servers' error logs, which may quote a request.
var errorLog = anyAtStart(
	`#`,
	// nginx
	`(?:\d{4}/\d\d/\d\d [\d:]+|nginx:) \[(?:debug|info|notice|warn|error|crit|alert|emerg)\] `,
	// Apache
	`\[\w{3} \w{3} [ \d]\d [\d:.]+ \d{4}\] \[`,
	`AH\d{5}: `,
	// HAProxy, its failed handshakes and its health checks
	`\[(?:NOTICE|WARNING|ALERT)\] +(?:\d+/\d+ )?\(\d+\)`,
	haproxyStart+`/\S+: `,
	`(?:\S+ )?(?:(?:Backup )?Server \S+/\S+ (?:is|was|remains|\S+ ready)|(?:Health|Agent) check for )`,
	// Envoy
	`\[\d{4}-\d\d-\d\d [\d:.]+\]\[\d+\]\[`,
	// gunicorn
	`\[\d{4}-\d\d-\d\d [\d:]+ [+-]\d{4}\] \[\d+\] \[(?:DEBUG|WARNING|ERROR|CRITICAL)\] `,
	// Kubernetes' controllers
	`[IWEF]\d{4} [\d:.]+ +\d+ \S+:\d+\] `,
)

// chatter matches the messages of servers and of containers' scripts, but also some access lines.
var chatter = anyAtStart(
	// Any time, and then a level.
	`(?:time=)?[\[\]"\d\s:./TZ+-]*(?:\w{3}-\d{4} [\d:]+\] )?(?:level=|\[)?`+
		`(?i:trace|debug|info|notice|warn|warning|error|fatal|dbg|inf|wrn|err)[\]:\s]`,
	// Scripts
	`\S*(?:entrypoint\S*|\.sh|\.envsh): `,
	`s6-rc: `,
	// Go's net/http
	`[\d/]+ [\d:]+ http: `,
	// HAProxy
	`(?:\S+ )?(?:Proxy \S+ |(?:Backup )?Server \S+/\S+ |(?:backend|proxy) \S+ has no server)`,
	`(?:\S+ )?(?:Stopping|Pausing|Enabling) (?:proxy|frontend|backend) `,
)

func startOf(line []byte) []byte { return line[:min(len(line), noticeBytes)] }

// isConnection reports whether a line is about a TCP connection.
func isConnection(line []byte) bool { return connections.Match(startOf(line)) }

// isNotice reports whether a server wrote a line about itself.
func isNotice(line []byte) bool {
	if errorLog.Match(startOf(line)) {
		return true
	}
	return !hasClues(line) && chatter.Match(startOf(line))
}

// LooksLikeRequest reports whether a rejected line is probably an access line in
// some other format, rather than a message or a piece of a stack trace.
func LooksLikeRequest(line []byte) bool {
	line = trim(line)
	piece, err := cutContainer(line)
	if err == nil {
		line, _ = piece.appendTo(nil)
	}
	return looksLikeRequest(line)
}

func looksLikeRequest(line []byte) bool {
	message := trimStart(cutSyslog(line).message)
	return hasClues(line) && !errorLog.Match(startOf(message)) && !isConnection(message)
}
