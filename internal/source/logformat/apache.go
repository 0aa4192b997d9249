package logformat

import (
	"regexp"
	"strings"
	"time"
)

// apacheVariable matches a %, a variable of the configuration, or a directive with its conditions,
// the ">" for a final status, an argument and a letter.
var apacheVariable = regexp.MustCompile(`%%|\$\{\w+\}|%[!\d,<]*(>?)(\{[^}]*\})?[<>]?(\^..|[A-Za-z])`)

// apacheTime is the name of %t in the common log format, and apacheEndTime that of %{end}t.
const apacheTime, apacheEndTime = "%t", "%{end}t"

var apacheNames = roleNames{
	timeRole:     {apacheEndTime, apacheTime},
	sizeRole:     {"%O", "%b", "%B"},
	statusRole:   {"%>s", "%s"},
	durationRole: {"%D", "%{us}T", "%{ms}T", "%T", "%{s}T"},
	hostRole:     {"%v", "%V", "%{host}i"},
	methodRole:   {"%m", "%r"},
	pathRole:     {"%r", "%U"},
	clientRole:   {"%a", "%h", "%{c}a", "%{c}h", "%{x-forwarded-for}i", "%{x-real-ip}i"},
	forwardedRole: {
		"%{x-forwarded-for}i", "%{forwarded}i", "%{x-real-ip}i", "%{cf-connecting-ip}i", "%{true-client-ip}i",
	},
	agentRole:   {"%{user-agent}i"},
	refererRole: {"%{referer}i"},
}

var apacheUnits = map[string]time.Duration{
	"%D": time.Microsecond, "%{us}T": time.Microsecond, "%{ms}T": time.Millisecond, "%{ns}T": time.Nanosecond,
	"%T": time.Second, "%{s}T": time.Second, "%{fracsec}T": time.Second,
}

var apache = &dialect{
	server:         "Apache",
	title:          "Apache LogFormat",
	durationAdvice: "add %D to the LogFormat, in Apache and in format",

	recognises: func(pastedFormat) bool { return true },
	variable:   apacheVariable,
	token:      func(match []string) token { return apacheToken(match, apacheTimeVariable) },
	names:      apacheNames,
	units:      apacheUnits,
	caveats: map[string]string{
		"%T":    wholeSecondsCaveat("%T", "%D"),
		"%{s}T": wholeSecondsCaveat("%{s}T", "%D"),
	},
	forms:      map[string]form{"%r": requestLine},
	startTimes: []string{apacheTime},
}

// apacheToken is for Apache and Tomcat, which differ in what the argument of %{…}t means.
func apacheToken(match []string, timeOf func(argument string) *timeVariable) token {
	whole := match[0]
	argument := strings.Trim(match[2], "{}")
	letter := match[3]
	switch {
	case whole == "%%":
		return token{before: "%"}
	case whole[0] == '$':
		return token{name: whole}
	case letter == "s" && argument == "":
		return token{name: "%" + match[1] + "s"}
	case letter != "t":
		return token{name: "%" + strings.ToLower(match[2]) + letter}
	}

	switch strings.TrimSuffix(argument, ":") {
	case "", "begin":
		return token{before: "[", name: apacheTime, after: "]"}
	case "end":
		return token{before: "[", name: apacheEndTime, after: "]"}
	}
	return token{name: "%{" + argument + "}t", time: timeOf(argument)}
}

// apacheTimeWords are the arguments of %{…}t that are no strftime layouts.
var apacheTimeWords = map[string]string{
	"sec": "%s", "msec": "%s%3f", "usec": "%s%6f", "msec_frac": "%3f", "usec_frac": "%6f",
}

func apacheTimeVariable(argument string) *timeVariable {
	layout, isEnd := strings.CutPrefix(argument, "end:")
	layout = strings.TrimPrefix(layout, "begin:")
	forWord, isWord := apacheTimeWords[layout]
	if isWord {
		layout = forWord
	}
	return &timeVariable{layout: parseTimeLayout(layout), isStart: !isEnd}
}
