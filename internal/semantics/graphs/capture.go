package graphs

import (
	"regexp"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A capture is the launches that went into one graph, in order.
type capture struct {
	launches []launch
	forks    bool // a stream waited for another, so the graph may have branches
}

// A launch is a call that added a node to a graph.
type launch struct {
	kind   event.Kind   // of the work that it stands for
	kernel string       // if the call names it, as HIP's do
	parent *event.Event // the span around the call
	op     *event.Event // the innermost operator around the call, or nil
}

// A callRole is what a call does to a capture.
type callRole struct {
	begins, ends, forks bool
	adds                event.Kind // 0 if it adds no node
}

// maxRoles bounds the names of calls whose roles are remembered.
const maxRoles = 1 << 12

var memsetCall = regexp.MustCompile(`^(cuda|cu|hip)Memset`)

func roleOf(call string) callRole {
	effect := semantics.EffectOf(call)
	order := semantics.RoleOf(call).Order
	role := callRole{
		begins: effect == semantics.BeginsCapture,
		ends:   effect == semantics.EndsCapture,
		forks:  order == semantics.WaitsStreamOnEvent,
	}
	switch {
	case effect == semantics.LaunchesKernel:
		role.adds = event.Kernel
	case order == semantics.Copies:
		role.adds = event.Copy
	case memsetCall.MatchString(call):
		role.adds = event.Memset
	}
	return role
}

func (l *Log) roleOf(call string) callRole {
	role, known := l.roles.Get(call)
	if !known {
		role = roleOf(call)
		if l.roleCount < maxRoles {
			l.roles.Add(call, role)
			l.roleCount++
		}
	}
	return role
}

// addCall follows the calls of all threads together, as autograd launches from its own. A call
// that has work did not go into a graph.
func (l *Log) addCall(call *event.Event) {
	if call.Fanout > 0 || call.Flags&event.Failed != 0 {
		return
	}
	role := l.roleOf(call.Name)
	if role == (callRole{}) || l.repeatsOuterCall(call, role) {
		return
	}
	p := l.process(call.Track.Process)
	switch {
	case role.begins:
		p.beginCapture()
	case role.ends:
		l.endCapture(p)
	case p.capture == nil:
	case role.forks:
		p.capture.forks = true
	case len(p.capture.launches) == maxNodes:
		p.capture = nil
	default:
		kernel, _ := call.Arg(event.ArgKernel)
		added := launch{kind: role.adds, kernel: kernel.Text, parent: call.Parent, op: call.Enclosing(event.Op)}
		p.capture.launches = append(p.capture.launches, added)
	}
}

// repeatsOuterCall reports whether a call is the driver's half of a runtime call. Libraries such
// as cuBLAS also call the driver directly, and those calls count.
func (l *Log) repeatsOuterCall(call *event.Event, role callRole) bool {
	outer := call.Parent
	return outer != nil && outer.Kind == event.Call && l.roleOf(outer.Name) == role
}

func (p *process) beginCapture() {
	p.captured = true
	p.openCaptures++
	p.capture = nil
	if p.openCaptures == 1 { // with more, a launch does not say which graph it is for
		p.capture = new(capture)
	}
}

func (l *Log) endCapture(p *process) {
	ended := p.capture
	p.capture = nil
	p.openCaptures = max(p.openCaptures-1, 0)
	if ended == nil || len(ended.launches) == 0 {
		return
	}
	l.keepCapture(ended)
}

func (l *Log) keepCapture(ended *capture) {
	key := ended.hash()
	if l.knownCapture[key] {
		return
	}
	if l.captureNodes+len(ended.launches) > maxNodes {
		l.lostCapture = true
		return
	}
	if l.knownCapture == nil {
		l.knownCapture = map[uint64]bool{}
	}
	l.knownCapture[key] = true
	l.captures = append(l.captures, ended)
	l.captureNodes += len(ended.launches)
}

// hash is the same for captures that explain a replay alike, such as those of a model's layers.
func (c *capture) hash() uint64 {
	hash := hashAfter(0, c.forks)
	for _, each := range c.launches {
		hash = hashAfter(hashAfter(hash, each.kind), each.kernel)
		if each.op != nil {
			hash = hashAfter(hash, hashOperator(each.op))
		}
	}
	return hash
}
