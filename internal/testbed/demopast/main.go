// Command demopast prints the last hour of the log of one of the demo's web servers, so that the demo's
// charts have a past. Its argument is the server's part in an incident: flood, crawl, or none.
package main

import (
	"bufio"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"time"
)

const (
	past = 64 * time.Minute
	// The incident lasts from so long ago to so long ago.
	incidentBegan = 24 * time.Minute
	incidentEnded = 16 * time.Minute
)

// second is the log's lines with one stamp.
type second struct {
	out *bufio.Writer
	at  time.Time
}

func main() {
	out := bufio.NewWriter(os.Stdout)
	now := time.Now()
	for ago := past; ago > 0; ago -= time.Second {
		s := second{out: out, at: now.Add(-ago)}
		s.visit()
		isIncident := ago <= incidentBegan && ago > incidentEnded
		if isIncident && slices.Contains(os.Args, "flood") {
			s.flood()
		}
		if isIncident && slices.Contains(os.Args, "crawl") {
			s.crawl()
		}
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}

func (s second) visit() {
	swell := 3 * math.Sin(float64(s.at.Unix())/400)
	for range 14 + int(swell) + rand.N(6) {
		client := fmt.Sprint("198.51.100.", 1+rand.N(1+rand.N(250)))
		path := fmt.Sprint("/products/", rand.N(30000))
		status := 200
		switch chance := rand.N(100); {
		case chance < 14:
			path = "/search"
		case chance < 28:
			path = "/checkout"
		case chance < 31:
			status = 404
		case chance < 37:
			status = 304
		}
		s.request(client, path, status, 0.016*math.Exp(0.55*rand.NormFloat64()))
	}
}

func (s second) flood() {
	for i := range 35 + rand.N(20) {
		status := 503
		if i < 10 {
			status = 200
		}
		s.request("203.0.113.66", "/checkout", status, 0.002+0.02*rand.Float64())
	}
}

func (s second) crawl() {
	for range 2 {
		s.request("192.0.2.7", "/search?q=all", 200, 0.45+0.1*rand.Float64())
	}
}

func (s second) request(client, path string, status int, seconds float64) {
	fmt.Fprintf(s.out, "%s - - [%s] \"GET %s HTTP/1.1\" %d 2000 \"-\" \"curl\" rt=%.3f\n",
		client, s.at.Format("02/Jan/2006:15:04:05 -0700"), path, status, seconds)
}
