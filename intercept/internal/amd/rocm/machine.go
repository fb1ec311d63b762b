package rocm

import (
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

var unknownAgent = event.Problem{
	Name: "unknown_agents",
	Help: "records name a GPU that the trace does not describe, and are shown on a GPU of their own; " +
		"check that all files are of one run",
}

// An Agent is AMD's word for a CPU or a GPU. The zero value is a record's way of
// naming none.
type Agent struct {
	Kind  AgentKind
	Index int // of a GPU, its Device.ID
}

// An AgentKind tells CPUs from GPUs.
type AgentKind uint8

// The kinds of agent.
const (
	CPU AgentKind = iota + 1
	GPU
	Unlisted // missing from the table of agents, and taken for a GPU
)

// IsGPU reports whether a is a GPU, or is taken for one.
func (a Agent) IsGPU() bool { return a.Kind == GPU || a.Kind == Unlisted }

func (a *Agent) fields(f *emit.Fields) {
	emit.Number(f, &a.Kind)
	emit.Number(f, &a.Index)
}

// A Machine is a table of agents. It is complete before any record is read.
type Machine struct {
	Agents map[int64]Agent // by the number that records use
	Nodes  map[int64]Agent // by the number that the driver uses
	models map[int]Model   // by GPU index
	GPUs   int             // one more than the highest index
}

// NewMachine returns an empty table.
func NewMachine() *Machine {
	return &Machine{Agents: map[int64]Agent{}, Nodes: map[int64]Agent{}, models: map[int]Model{}}
}

// AddAgent lists an agent under the id that records use for it.
func (m *Machine) AddAgent(id int64, a Agent, model Model) {
	m.Agents[id] = a
	if a.Kind == GPU {
		model.Product = strings.ToValidUTF8(model.Product, replacement)
		model.Architecture = strings.ToValidUTF8(model.Architecture, replacement)
		m.models[a.Index] = model
		m.GPUs = max(m.GPUs, a.Index+1)
	}
}

// Agent looks an id up. One that is not listed is numbered after the listed
// GPUs, so without a table it keeps the number that the file gives it.
func (m *Machine) Agent(id int64) Agent {
	if a, ok := m.Agents[id]; ok {
		return a
	}
	return Agent{Kind: Unlisted, Index: m.GPUs + int(id)}
}
