package question

import (
	"regexp"
	"strings"
)

// Parameters returns what [Question.SetAll] reads back as the same question. It converts to url.Values.
func (q Question) Parameters() map[string][]string {
	parameters := map[string][]string{}
	if q.Window != 0 {
		parameters["window"] = []string{q.Window.String()}
	}
	for _, condition := range q.Where {
		parameters["where"] = append(parameters["where"], condition.String())
	}
	if len(q.By) > 0 {
		parameters["by"] = []string{strings.Join(q.By, ",")}
	}
	if !q.At.IsNow() {
		parameters["at"] = []string{q.At.String()}
	}
	if q.Compare != 0 {
		parameters["compare"] = []string{FormatDuration(q.Compare)}
	}
	for _, requirement := range q.Require {
		parameters["require"] = append(parameters["require"], requirement.String())
	}
	if q.Zone != nil {
		parameters["timezone"] = []string{q.Zone.String()}
	}
	return parameters
}

// Flags returns the question as a command's arguments.
func (q Question) Flags() []string {
	var flags []string
	parameters := q.Parameters()
	for _, word := range Words {
		for _, value := range parameters[word] {
			flags = append(flags, "--"+word, value)
		}
	}
	return flags
}

var needsNoQuotes = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-][A-Za-z0-9_@%+=:,./-]*$`)

// CommandLine joins arguments so that a POSIX shell takes each as it is.
func CommandLine(arguments []string) string {
	quoted := make([]string, len(arguments))
	for i, argument := range arguments {
		if needsNoQuotes.MatchString(argument) {
			quoted[i] = argument
		} else {
			quoted[i] = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Sentence returns what follows the time in a heading, or "" if nothing does:
// "where zone=b, by host and route, compared with 20m before".
func (q Question) Sentence() string {
	var clauses []string
	if len(q.Where) > 0 {
		clauses = append(clauses, "where "+q.Where.Sentence())
	}
	if len(q.By) > 0 {
		clauses = append(clauses, "by "+List(q.By, "and"))
	}
	if q.Compare != 0 {
		clauses = append(clauses, "compared with "+FormatDuration(q.Compare)+" before")
	}
	return strings.Join(clauses, ", ")
}
