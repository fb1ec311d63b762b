package graphs

import "github.com/kernspan/kernspan/pipeline/event"

// maxEagerRuns bounds the pairs of an operator and a kernel that are remembered.
const maxEagerRuns = 1 << 16

// eagerRuns remembers which kernels, with which grids, each operator launched outside graphs for
// given inputs. Under capture it launches the same.
type eagerRuns struct {
	operators map[uint64]bool
	pairs     map[uint64]bool
	inOrder   []eagerRun
}

// An eagerRun has the hashes of an operator, and of that with one of its kernels.
type eagerRun struct{ operator, pair uint64 }

func (r *eagerRuns) add(kernel *event.Event) {
	op := kernel.Enclosing(event.Op)
	if op == nil || r.full() {
		return
	}
	if _, hasShapes := op.Args.Get(event.ArgShapes); !hasShapes {
		return
	}
	operator := hashOperator(op)
	r.keep(eagerRun{operator: operator, pair: hashWork(operator, kernel)})
}

func (r *eagerRuns) keep(run eagerRun) {
	if r.pairs[run.pair] || r.full() {
		return
	}
	if r.pairs == nil {
		r.operators = map[uint64]bool{}
		r.pairs = map[uint64]bool{}
	}
	r.pairs[run.pair] = true
	r.operators[run.operator] = true
	r.inOrder = append(r.inOrder, run)
}

func (r *eagerRuns) full() bool { return len(r.pairs) == maxEagerRuns }

// judge says whether an operator with these inputs launches this kernel.
func (r *eagerRuns) judge(op, kernel *event.Event) support {
	operator := hashOperator(op)
	switch {
	case r.pairs[hashWork(operator, kernel)]:
		return ranEagerly
	case r.operators[operator] && !r.full():
		return contradicted
	}
	return plausible
}
