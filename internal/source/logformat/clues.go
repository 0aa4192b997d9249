package logformat

import (
	"bytes"
	"strings"
)

// clueBytes is as much of a line as is searched for signs of a request.
const clueBytes = 16 << 10

// clues says which kinds of word a line has.
type clues struct {
	method, path, status, address, number bool
	// time is any time, and accessTime one in a form that only access logs use.
	time, accessTime bool
	// level is a word such as "error", which messages have.
	level bool
	// words counts those that start with no digit, of which a message has many.
	words int
}

// hasClues reports whether a line in no known format has the words of an access line.
func hasClues(line []byte) bool {
	line = line[:min(len(line), clueBytes)]
	if bytes.HasSuffix(line, []byte("/HTTP)")) { // HAProxy without option httplog
		return true
	}
	var c clues
	start := 0
	for i := 0; i <= len(line); i++ {
		if i < len(line) && !separatesWords(line[i]) {
			continue
		}
		if i > start {
			c.note(withoutLabel(line[start:i]))
		}
		start = i + 1
	}
	return c.showARequest()
}

func (c *clues) showARequest() bool {
	hasEnds := c.path && c.address
	if c.method && (c.status || hasEnds) {
		return true
	}
	isRowOfValues := c.time && c.number && (c.path || c.address || c.words <= 1)
	return c.status && !c.level && (c.accessTime || hasEnds || isRowOfValues)
}

func separatesWords(b byte) bool {
	if isLetter(b) || isDigit(b) {
		return false
	}
	return isSpace(b) || strings.IndexByte(`"',;|=[]{}()\`, b) >= 0
}

// withoutLabel turns status:200 into 200.
func withoutLabel(word []byte) []byte {
	end := 0
	for end < len(word) && (isLetter(word[end]) || word[end] == '_') {
		end++
	}
	if end+1 < len(word) && word[end] == ':' {
		return word[end+1:]
	}
	return word
}

func (c *clues) note(word []byte) {
	switch {
	case word[0] == '/':
		c.path = true
	case isDigit(word[0]):
		c.noteFigure(word)
	default:
		c.words++
		c.method = c.method || isMethodOrProtocol(word)
		c.level = c.level || isLevel(word)
	}
}

// noteFigure is for a word that starts with a digit.
func (c *clues) noteFigure(word []byte) {
	value, length := number(word)
	_, fractionLength := readFraction(word[length:])
	isNumber := length+fractionLength == len(word)
	isStatus := len(word) == 3 && 100 <= value && value < 600
	isUnixTime := isNumber && length == 10 && word[0] == '1'
	isCommonLogTime := len(word) >= 20 && word[2] == '/' && word[11] == ':'
	switch {
	case isStatus && !c.status:
		c.status = true
	case isUnixTime || isCommonLogTime:
		c.time = true
		c.accessTime = true
	case isNumber:
		c.number = true
	case bytes.Count(word, []byte(".")) == 3:
		c.address = true
	case bytes.Count(word, []byte(":")) >= 2:
		c.time = true
	}
}

func isMethodOrProtocol(word []byte) bool {
	switch string(word) {
	case "GET", "POST", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS", "CONNECT", "PROPFIND":
		return true
	}
	return bytes.HasPrefix(word, []byte("HTTP/"))
}

func isLevel(word []byte) bool {
	for _, level := range [...]string{"error", "warn", "warning"} {
		if bytes.EqualFold(word, []byte(level)) {
			return true
		}
	}
	return string(word) == "msg"
}
