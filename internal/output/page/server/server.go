// Package server serves a fleet's page and its JSON over HTTP. It only reads.
//
// A request passes the guard (guard.go), and is parsed into a view. Those that ask the same at the
// same time share one reply (replies.go), and all replies come from one viewer for each block. So the
// load on memcached does not grow with the number of people who look.
package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/page"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/process/warn"
)

const (
	// maxQueryBytes limits a question, which each link on its page repeats.
	maxQueryBytes  = 8 << 10
	maxHeaderBytes = 32 << 10

	readTimeout = 10 * time.Second
	// answerTimeout leaves time for the first reading of a large fleet.
	answerTimeout = time.Minute
	writeTimeout  = answerTimeout + 30*time.Second
	idleTimeout   = time.Minute
	// stopTimeout is how long replies that are under way may take after a stop.
	stopTimeout = 2 * time.Second
)

// ViewerConfig is that of a server's viewers. One reading of the fleet lasts until a page's next refresh.
var ViewerConfig = show.Config{Keep: true, MaxAge: page.Refresh}

// Config says what is served, and to whom.
type Config struct {
	Site page.Site
	// Viewers has one for each of the site's prefixes.
	Viewers []*show.Viewer
	// Default has the words that hold where a URL does not name them.
	Default page.View
	// Notes are added to each answer.
	Notes  []string
	Access Access
	Log    *warn.Log
}

type server struct {
	Config
	replies *replies
}

// Serve answers requests until ctx ends, and then closes the listener and returns nil.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	s := &server{Config: config, replies: newReplies(ctx)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", s.servePage)
	routes.HandleFunc("GET /api/show", s.serveJSON)
	httpServer := &http.Server{
		Handler:        config.Access.guard(gzhttp.GzipHandler(routes)),
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       log.New(warnings{log: config.Log}, "", 0),
	}

	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if httpServer.Shutdown(stopping) != nil {
		return httpServer.Close()
	}
	return nil
}

// warnings passes on what net/http logs.
type warnings struct{ log *warn.Log }

func (w warnings) Write(line []byte) (int, error) {
	w.log.Warn("http", errors.New(strings.TrimSpace(string(line))))
	return len(line), nil
}

func (s *server) viewOf(r *http.Request) (page.View, error) {
	if len(r.URL.RawQuery) > maxQueryBytes {
		return page.View{}, question.Errorf("a question has at most %d bytes", maxQueryBytes)
	}
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return page.View{}, question.Errorf("the address is damaged: %v", err)
	}
	return s.Default.Parse(parameters)
}

func (s *server) servePage(w http.ResponseWriter, r *http.Request) {
	v, err := s.viewOf(r)
	if err != nil {
		htmlReply(statusOf(err), s.Site.OfProblem(v, err)).send(w)
		return
	}
	// An address such as ?at=20m would mean another time whenever it is opened.
	if pinned := pin(v); pinned.At.String() != v.At.String() {
		w.Header().Set("Location", pinned.URL())
		w.WriteHeader(http.StatusFound)
		return
	}
	produce := func(ctx context.Context) reply { return s.page(ctx, v) }
	answer, err := s.replies.get(r.Context(), r.URL.Path+v.URL(), produce)
	if err != nil {
		answer = htmlReply(statusOf(err), s.Site.OfProblem(v, err))
	}
	answer.send(w)
}

func pin(v page.View) page.View {
	if !v.At.IsNow() {
		v.At = question.Instant(v.At.Time(time.Now(), v.Location()))
	}
	return v
}

func (s *server) page(ctx context.Context, v page.View) reply {
	q := v.Question
	q.Zone = q.Location() // or else the present would be in the machine's zone, and the past in UTC
	answers := s.ask(ctx, q, page.Options(v))
	for _, answer := range answers {
		if answer.Err == nil {
			return htmlReply(http.StatusOK, s.Site.OfFleets(v, answers))
		}
	}
	err := answers[0].Err
	return htmlReply(statusOf(err), s.Site.OfProblem(v, err))
}

func (s *server) serveJSON(w http.ResponseWriter, r *http.Request) {
	v, err := s.viewOf(r)
	if err != nil {
		errorReply(err).send(w)
		return
	}
	produce := func(ctx context.Context) reply { return s.json(ctx, v) }
	answer, err := s.replies.get(r.Context(), r.URL.Path+v.URL(), produce)
	if err != nil {
		answer = errorReply(err)
	}
	answer.send(w)
}

// json has a line for each block.
func (s *server) json(ctx context.Context, v page.View) reply {
	var body bytes.Buffer
	for _, answer := range s.ask(ctx, v.Question, show.Options{Order: v.Order, Shares: true}) {
		if answer.Err != nil {
			return errorReply(answer.Err)
		}
		if err := json.NewEncoder(&body).Encode(answer.Fleet); err != nil {
			return errorReply(err)
		}
	}
	return reply{status: http.StatusOK, contentType: jsonType, body: body.Bytes()}
}

// ask puts a question to each block. A name is an error only if no block has it.
func (s *server) ask(ctx context.Context, q question.Question, options show.Options) []page.Answer {
	options.Lenient = true
	answers := make([]page.Answer, len(s.Viewers))
	isKnown := false
	for i, viewer := range s.Viewers {
		fleet, err := viewer.Ask(ctx, q, options)
		fleet.Note(s.Notes...)
		answers[i] = page.Answer{Prefix: s.Site.Prefixes[i], Fleet: fleet, Err: err}
		isKnown = isKnown || fleet.UnknownName() == nil
	}
	if !isKnown {
		for i := range answers {
			answers[i].Err = answers[i].Fleet.UnknownName()
		}
	}
	return answers
}

func statusOf(err error) int {
	var notKept *question.NotKeptError
	if question.IsBad(err) || errors.As(err, &notKept) {
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

const (
	htmlType = "text/html; charset=utf-8"
	jsonType = "application/json"
)

func htmlReply(status int, d *document.Document) reply {
	var body bytes.Buffer
	if err := d.Write(&body); err != nil {
		return errorReply(err)
	}
	return reply{status: status, contentType: htmlType, body: body.Bytes()}
}

func errorReply(err error) reply {
	body, _ := json.Marshal(map[string]string{"error": err.Error()}) // any string can be encoded
	return reply{status: statusOf(err), contentType: jsonType, body: append(body, '\n')}
}
