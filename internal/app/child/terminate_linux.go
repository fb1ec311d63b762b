package child

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// sweepPeriod gives a launcher the time to signal its workers itself.
const sweepPeriod = 250 * time.Millisecond

// A terminator takes SIGTERM to the workers that nobody else will end.
//
// Those are the orphans, and the children of a process that is in rocprofv3's handler, which
// waits for them and tells them nothing. The workers of a launcher with a handler of its own
// are left to it. No worker gets a second signal, as that would kill it while it writes.
type terminator struct {
	signalled map[int]bool
	stopped   map[int]bool
}

// terminateWorkers works from when asked is closed until done is. The program has had its signal by then.
func terminateWorkers(program int, asked, done <-chan struct{}) {
	select {
	case <-asked:
	case <-done:
		return
	}
	t := terminator{signalled: map[int]bool{program: true}, stopped: map[int]bool{}}
	ticks := time.Tick(sweepPeriod)
	for {
		select {
		case <-ticks:
			t.sweep(childrenByParent(), os.Getpid(), true)
		case <-done:
			for pid := range t.stopped {
				t.resume(pid)
			}
			return
		}
	}
}

// sweep visits the descendants of parent. If parent waits for its children, it ends them.
func (t *terminator) sweep(children map[int][]process, parent int, waits bool) {
	isOrphan := parent == os.Getpid()
	for _, child := range children[parent] {
		if isOrphan {
			t.resume(child.pid)
		}
		switch {
		case !waits || child.isInLastHandler():
		case child.ignores && !isOrphan:
			// Python's resource tracker ignores the signal, and waits for its parent to end.
			// rocprofv3 also stops waiting for a child that is stopped.
			t.stopped[child.pid] = true
			_ = syscall.Kill(child.pid, syscall.SIGSTOP) // it may have exited
		case !t.signalled[child.pid]:
			t.signalled[child.pid] = true
			_ = syscall.Kill(child.pid, syscall.SIGTERM)
		}
		t.sweep(children, child.pid, child.isInLastHandler())
	}
}

func (t *terminator) resume(pid int) {
	if t.stopped[pid] {
		delete(t.stopped, pid)
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
}

// A process says how one treats SIGTERM.
type process struct {
	pid, parent              int
	blocks, ignores, catches bool
}

// isInLastHandler reports whether the process is in a handler that runs only once, as rocprofv3's does.
func (p process) isInLastHandler() bool {
	return p.blocks && !p.catches && !p.ignores
}

func childrenByParent() map[int][]process {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc") // without it, no worker can be found
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, err := readProcess(pid); err == nil {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	return children
}

func readProcess(pid int) (process, error) {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	if err != nil {
		return process{}, err
	}
	return parseStatus(pid, string(status))
}

// parseStatus reads the text of /proc/PID/status.
func parseStatus(pid int, status string) (process, error) {
	fields := map[string]string{}
	for line := range strings.Lines(status) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	hasSIGTERM := func(name string) bool {
		mask, _ := strconv.ParseUint(fields[name], 16, 64)
		return mask&(1<<(syscall.SIGTERM-1)) != 0
	}
	parent, err := strconv.Atoi(fields["PPid"])
	p := process{pid: pid, parent: parent}
	p.blocks = hasSIGTERM("SigBlk")
	p.ignores = hasSIGTERM("SigIgn")
	p.catches = hasSIGTERM("SigCgt")
	return p, err
}
