package human

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

// RangeName returns a range's text without the traceparents in it.
func RangeName(text string) string {
	name := text
	for traceparent := range event.Traceparents(text) {
		name = strings.Replace(name, traceparent, "", 1)
	}
	if name == text {
		return text
	}
	name = strings.NewReplacer("traceparents", "", "traceparent", "").Replace(name)
	return cmp.Or(strings.Join(strings.Fields(strings.Trim(name, " \t,;:=|@()[]{}\"'")), " "), "request")
}

// RangeGroup returns the name under which the runs of a range are added up: its text
// without traceparents or a step's number.
func RangeGroup(text string) string { return event.StepName(RangeName(text)) }

var stepWord = regexp.MustCompile(`(?i)step|iter`)

// NamesStep reports whether a range is named like one turn of a program's main loop.
func NamesStep(name string) bool { return stepWord.MatchString(name) }
