// Package rocm holds what the formats of rocprofiler-sdk share. Packages roccsv, rocjson
// and rocpd read those that rocprofv3 writes, and sdkjson that of the SDK's own tool.
//
// The formats hold the same records. Each reader only fills in a [Record] and hands it
// to a [Sink], which alone decides how it becomes an event.
package rocm

import (
	"path"
	"strings"
	"sync"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Process is a traced process with the machine it ran on.
type Process struct {
	*event.Process
	*Machine

	// DefaultGPU is the GPU that shows records which name neither a GPU nor a thread.
	DefaultGPU Agent

	placement placement

	naming sync.Mutex // guards the fields of devices
}

// NewProcess returns a process that was recorded in f, and ran on m.
func NewProcess(f *input.File, m *Machine) *Process {
	return &Process{Process: &event.Process{Saved: f.Modified, Pass: passOf(f.Name)}, Machine: m}
}

// ExpectSamples makes p remember the GPU of each kernel, which its PC samples do not
// name. A reader calls it before it adds any kernel.
func (p *Process) ExpectSamples() { p.placement.pages = map[int64]*placementPage{} }

func (p *Process) device(index int) *event.Device {
	p.naming.Lock()
	defer p.naming.Unlock()
	d := p.Device(index)
	if d.Vendor == "" {
		model := p.models[index]
		model.Describe(d)
	}
	return d
}

// Describe sets p's host, and names p after its program and, for Python, its
// script. Other arguments stay out, since they may hold secrets.
func (p *Process) Describe(host, command string) {
	p.Host = strings.ToValidUTF8(host, replacement)
	words := strings.Fields(strings.ToValidUTF8(command, replacement))
	if len(words) == 0 {
		return
	}
	p.Name = path.Base(words[0])
	if !strings.HasPrefix(p.Name, "python") {
		return
	}
	for i, word := range words[1:] {
		if strings.HasSuffix(word, ".py") || words[i] == "-m" {
			p.Name += " " + path.Base(word)
			return
		}
	}
}
