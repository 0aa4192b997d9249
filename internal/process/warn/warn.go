// Package warn passes on warnings, no more often than a person wants to read
// them, and counts them all.
package warn

import (
	"maps"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	interval = time.Minute
	// maxTopics limits the warnings that are shown in one interval.
	maxTopics = 50
)

// Log is safe for concurrent use.
type Log struct {
	show func(message string)

	mu    sync.Mutex
	shown map[string]time.Time
	count int64
}

// New returns a log that passes warnings to show.
func New(show func(message string)) *Log {
	return &Log{show: show, shown: map[string]time.Time{}}
}

// Warn counts a warning, and shows it unless one on the same topic was shown in
// the last minute.
func (l *Log) Warn(topic string, err error) {
	if l.due(topic) {
		l.show(Printable(err.Error()))
	}
}

// due counts a warning, and reports whether to show it.
func (l *Log) due(topic string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
	maps.DeleteFunc(l.shown, func(_ string, at time.Time) bool { return time.Since(at) >= interval })
	_, recent := l.shown[topic]
	if recent || len(l.shown) >= maxTopics {
		return false
	}
	l.shown[topic] = time.Now()
	return true
}

// Count returns the number of warnings so far, shown or not.
func (l *Log) Count() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.count
}

// Printable makes text one line that cannot command a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
