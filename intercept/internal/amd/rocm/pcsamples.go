package rocm

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/amd"
	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

// undecodedName stands in for an instruction that the trace has no text for.
const undecodedName = "(not decoded)"

var undecoded = event.Problem{
	Name:     "undecoded_samples",
	Severity: event.Notice,
	Help: "PC samples have an address but no instruction, as in the runtime's own copy kernels; " +
		"a rocpd database has instructions only if recorded with --complete-isa-decode",
}

// A PCSample says where one wave was. Its texts need only last until it is added.
type PCSample struct {
	Process        *Process
	Time, Dispatch int64

	Instruction, Source []byte

	// Without a code object, Offset is a virtual address.
	Object, Offset int64
	HasOffset      bool

	// Only stochastic samples have these. A wave that issued has a reason all the same.
	Kind, Reason int // indexes of instructionTypes and amd.StallReasons
	Stalled      bool
}

// instructionTypes is rocprofiler_pc_sampling_instruction_type_t, in the words of a
// thread trace. A type has no word if the instruction's text says more.
var instructionTypes = amd.Enum{
	{"NONE", ""}, {"VALU", "VALU"}, {"MATRIX", "VALU"}, {"SCALAR", ""}, {"TEX", "VMEM"}, {"LDS", "LDS"},
	{"LDS_DIRECT", "LDS"}, {"FLAT", "FLAT"}, {"EXPORT", "export"}, {"MESSAGE", "message"}, {"BARRIER", "IMMED"},
	{"BRANCH_NOT_TAKEN", "branch not taken"}, {"BRANCH_TAKEN", "branch taken"}, {"JUMP", "branch taken"},
	{"OTHER", ""}, {"NO_INST", ""}, {"DUAL_VALU", "VALU"},
}

// InstructionType returns the [PCSample.Kind] that the SDK's name stands for.
func InstructionType(name []byte) int {
	return instructionTypes.Value(name, "ROCPROFILER_PC_SAMPLING_INSTRUCTION_TYPE_")
}

// StallReason returns the [PCSample.Reason] that the SDK's name stands for.
func StallReason(name []byte) int {
	return amd.StallReasons.Value(name, "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_")
}

// mnemonics gives the category of an instruction by how it starts. The first match counts.
var mnemonics = []struct {
	category string
	prefixes []string
}{
	{"VALU", []string{"v_"}},
	{"IMMED", []string{"s_wait", "s_nop", "s_barrier", "s_sleep", "s_setprio", "s_delay_alu", "s_clause"}},
	{"LDS", []string{"ds_", "lds_"}},
	{"FLAT", []string{"flat_", "global_", "scratch_"}},
	{"BVH", []string{"image_bvh"}},
	{"VMEM", []string{"buffer_", "tbuffer_", "image_"}},
	{"SMEM", []string{
		"s_load", "s_store", "s_buffer_", "s_scratch_", "s_atomic_", "s_dcache_", "s_memtime", "s_memrealtime",
	}},
	{"message", []string{"s_endpgm", "s_sendmsg"}},
	{"branch taken", []string{"s_branch", "s_setpc", "s_swappc", "s_call"}},
	{"branch", []string{"s_cbranch"}},
	{"SALU", []string{"s_"}},
}

// category returns what executes a sample's instruction. The hardware tells only
// for a wave that issued, and does not tell scalar loads from arithmetic.
func (p *PCSample) category() string {
	if word := instructionTypes.Word(p.Kind, ""); word != "" && !p.Stalled {
		return word
	}
	startsWith := func(prefix string) bool { return strings.HasPrefix(jsonscan.View(p.Instruction), prefix) }
	for _, m := range mnemonics {
		if slices.ContainsFunc(m.prefixes, startsWith) {
			return m.category
		}
	}
	return ""
}

// AddPCSample adds a sample, on the GPU that ran its dispatch.
func (s *Sink) AddPCSample(p *PCSample) {
	if p.Time == 0 {
		s.Count(emit.Untimed)
		return
	}
	e := event.Event{
		Kind:        event.Sample,
		Start:       event.Time(p.Time),
		End:         event.Time(p.Time),
		Correlation: event.Correlation(p.Dispatch),
		Track:       s.gpuTrack(p.Process, p.Process.placement.gpuOf(p.Dispatch), event.Samples, 0),
	}
	p.Instruction = bytes.TrimSpace(p.Instruction)
	e.Name = s.Intern(s.ValidText(p.Instruction))
	if e.Name == "" {
		e.Name = undecodedName
		s.Count(undecoded)
	}
	if source := bytes.TrimSpace(p.Source); len(source) > 0 {
		s.Args.Text(event.ArgSource, jsonscan.View(s.ValidText(source)))
	}
	if category := p.category(); category != "" {
		s.Args.Text(event.ArgCategory, category)
	}
	emit.NonZero(&s.Args, event.ArgCodeObject, p.Object)
	if p.HasOffset {
		s.Args.Int(event.ArgOffset, p.Offset)
	}
	if reason := amd.StallReasons.Word(p.Reason, "other"); p.Stalled && reason != "" {
		s.Args.Text(event.ArgStallReason, reason)
	}
	s.Add(&e)
}
