package logformat

import (
	"regexp"
	"strings"
	"time"
)

// gunicornVariable matches a %, or an atom with any of Python's conversions.
var gunicornVariable = regexp.MustCompile(`%%|%\(([A-Za-z]|\{[^}]*\}[ioe])\)[-#0 +]*\d*(?:\.\d+)?[sdi]`)

// gunicorn stamps a line when it writes it, after the request.
var gunicorn = &dialect{
	server:         "gunicorn",
	title:          "gunicorn access_log_format",
	durationAdvice: "add %(L)s to the access_log_format, in gunicorn and in format",

	variable: gunicornVariable,
	token:    gunicornToken,
	names: roleNames{
		timeRole:     {"%(t)s"},
		sizeRole:     {"%(b)s", "%(B)s"},
		statusRole:   {"%(s)s"},
		durationRole: {"%(D)s", "%(L)s", "%(M)s", "%(T)s"},
		hostRole:     {"%({host}i)s", "%({server_name}e)s"},
		methodRole:   {"%(m)s", "%(r)s", "%({request_method}e)s"},
		pathRole:     {"%(r)s", "%({raw_uri}e)s", "%(U)s", "%({path_info}e)s"},
		clientRole:   {"%(h)s", "%({remote_addr}e)s", "%({x-real-ip}i)s", "%({x-forwarded-for}i)s"},
		forwardedRole: {
			"%({x-forwarded-for}i)s", "%({forwarded}i)s", "%({x-real-ip}i)s", "%({cf-connecting-ip}i)s",
		},
		agentRole:   {"%(a)s", "%({user-agent}i)s"},
		refererRole: {"%(f)s", "%({referer}i)s"},
	},
	units: map[string]time.Duration{
		"%(D)s": time.Microsecond, "%(L)s": time.Second, "%(M)s": time.Millisecond, "%(T)s": time.Second,
	},
	caveats: map[string]string{"%(T)s": wholeSecondsCaveat("%(T)s", "%(L)s")},
	forms:   map[string]form{"%(r)s": requestLine},
}

func gunicornToken(match []string) token {
	atom := match[1]
	switch {
	case match[0] == "%%":
		return token{before: "%"}
	case atom == "t":
		return token{before: "[", name: "%(t)s", after: "]"}
	case len(atom) > 1:
		atom = strings.ToLower(atom)
	}
	// WSGI has each header in the environment too, as HTTP_X_REAL_IP.
	header, inEnvironment := strings.CutPrefix(atom, "{http_")
	if inEnvironment && strings.HasSuffix(header, "}e") {
		atom = "{" + strings.ReplaceAll(strings.TrimSuffix(header, "e"), "_", "-") + "i"
	}
	return token{name: "%(" + atom + ")s"}
}
