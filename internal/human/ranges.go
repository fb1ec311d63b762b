package human

import (
	"cmp"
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
