package stats

import (
	"strings"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A callCollector says which API calls take the host's time.
type callCollector struct {
	calls timings
}

func (*callCollector) wants(kind event.Kind) bool { return kind == event.Call }

func (c *callCollector) add(_ *process, e *event.Event) { c.calls.add(e.Name, e) }

func (c *callCollector) absorb(other collector) { c.calls.absorb(&other.(*callCollector).calls) }

func (c *callCollector) report(s *snapshot) { s.Calls = c.calls.longestFirst() }

// callRoles remembers the answers of [semantics.RoleOf], by the call's name.
type callRoles map[string]semantics.CallRole

func (roles callRoles) of(call string) semantics.CallRole {
	if role, ok := roles[call]; ok {
		return role
	}
	role := semantics.RoleOf(call)
	if len(roles) < MaxNames {
		roles[strings.Clone(call)] = role
	}
	return role
}
