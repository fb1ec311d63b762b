// Package amd holds the words that AMD's tools share, so that a kernel, a copy or a
// counter has one name whoever recorded it.
package amd

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

// The keys of a kernel's arguments that only AMD has.
const (
	ArgScratch               = "scratch size"
	ArgScalarRegisters       = "scalar registers"
	ArgAccumulationRegisters = "accumulation registers"
)

// Kernels turns symbols into the names to show. The zero value is ready.
type Kernels struct{ demangled map[string]string }

// Name returns a symbol demangled, and without the suffix of a kernel descriptor. ROCm
// leaves a name mangled on request, and when its own demangler does not know a type such
// as bfloat16.
func (k *Kernels) Name(w *emit.Writer, symbol []byte) string {
	const (
		maxSymbolBytes = 16 << 10
		maxNameBits    = 16
		maxCached      = 4096
	)
	for _, suffix := range [...]string{" [clone .kd]", " (.kd)", ".kd"} {
		symbol = bytes.TrimSuffix(symbol, []byte(suffix))
	}
	if !bytes.HasPrefix(symbol, []byte("_Z")) || len(symbol) > maxSymbolBytes {
		return w.Intern(symbol)
	}
	name, ok := k.demangled[string(symbol)]
	if !ok {
		if k.demangled == nil || len(k.demangled) == maxCached {
			k.demangled = map[string]string{}
		}
		name = demangle.Filter(string(symbol), demangle.LLVMStyle, demangle.MaxLength(maxNameBits))
		name = strings.ToValidUTF8(name, "\uFFFD") // the limit may cut a character
		k.demangled[string(symbol)] = name
	}
	return name
}

// Command returns the kind and name of one of the HIP runtime's GPU commands,
// as roctracer calls them. The kind is 0 for any other text, such as a kernel's name.
func Command(text []byte) (event.Kind, string) {
	switch string(text) {
	case "KernelExecution", "Task", "NativeKernel": // a Task is a graph's kernel
		return event.Kernel, "kernel"
	case "CopyHostToDevice", "CopyHostToDevice2D":
		return event.Copy, "Memcpy HtoD"
	case "CopyDeviceToHost", "CopyDeviceToHost2D":
		return event.Copy, "Memcpy DtoH"
	case "CopyDeviceToDevice", "CopyDeviceToDevice2D":
		return event.Copy, "Memcpy DtoD"
	case "CopyHostToHost":
		return event.Copy, "Memcpy HtoH"
	case "Memcpy", "CopyImage", "CopyImageToBuffer", "CopyBufferToImage":
		return event.Copy, "Memcpy"
	case "FillBuffer", "FillImage", "Memset":
		return event.Memset, "Memset"
	case "Marker", "InternalMarker", "Barrier", "StreamWait", "StreamWrite", "Unknown command type":
		return event.Sync, "Barrier"
	}
	return 0, ""
}

// Launch adds a kernel's grid and block to the next event's arguments. Both are
// given in work-items, and the last block may be partial.
func Launch(w *emit.Writer, grid, block [3]int64) {
	if block[0] <= 0 {
		return
	}
	for i, size := range block {
		size = max(size, 1)
		grid[i] = (grid[i] + size - 1) / size
	}
	w.Dims(event.ArgGrid, grid[0], grid[1], grid[2])
	w.Dims(event.ArgBlock, block[0], block[1], block[2])
}

// A Field is a column that describes a dispatch in a table of counters.
type Field uint8

// The fields of a dispatch.
const (
	Counter Field = iota // any other column
	Ignored
	Dispatch
	Kernel
	GPU
	Queue
	PID
	Grid
	Workgroup
	Shared
	Scratch
	Registers
	AccumulationRegisters
	ScalarRegisters
	Start
	End
	Fields // how many there are
)

var fields = map[string]Field{
	"index": Dispatch, "dispatchid": Dispatch, "kernelname": Kernel, "gpuid": GPU, "agentid": GPU,
	"queueid": Queue, "pid": PID, "processid": PID, "grd": Grid, "gridsize": Grid,
	"wgr": Workgroup, "workgroupsize": Workgroup, "lds": Shared, "ldsperworkgroup": Shared, "ldsblocksize": Shared,
	"scr": Scratch, "scratchperworkitem": Scratch, "scratchsize": Scratch,
	"vgpr": Registers, "archvgpr": Registers, "vgprcount": Registers,
	"accumvgpr": AccumulationRegisters, "accumvgprcount": AccumulationRegisters,
	"sgpr": ScalarRegisters, "sgprcount": ScalarRegisters,
	"beginns": Start, "starttimestamp": Start, "endns": End, "endtimestamp": End,

	"": Ignored, "queueindex": Ignored, "tid": Ignored, "threadid": Ignored, "fbar": Ignored, "sig": Ignored,
	"obj": Ignored, "wavesize": Ignored, "correlationid": Ignored, "xccindex": Ignored, "kernelid": Ignored,
	"dispatchns": Ignored, "completens": Ignored, "durationns": Ignored, "node": Ignored, "key": Ignored,
	"unnamed:": Ignored, "unnamed:0": Ignored, "section": Ignored, "lane": Ignored,
}

var (
	punctuation = strings.NewReplacer("_", "", "-", "", " ", "")

	// mergeSuffix is what joining the tables of several passes adds to a repeated column.
	mergeSuffix = regexp.MustCompile(`(?i)([_. ](\d+|x|y))+$`)
)

// FieldOf tells what a column holds, by its name in any release. The copies that a
// merge leaves, such as Wave_Size_3, are Ignored.
func FieldOf(column string) Field {
	column = strings.ToLower(strings.TrimSpace(column))
	if f, ok := fields[punctuation.Replace(column)]; ok {
		return f
	}
	if _, ok := fields[punctuation.Replace(mergeSuffix.ReplaceAllString(column, ""))]; ok {
		return Ignored
	}
	return Counter
}

// Resources adds the arguments of a dispatch whose fields value gives. Such tables
// have only the products of a grid's and a workgroup's sizes.
func Resources(args *event.ArgsBuilder, value func(Field) (int64, bool)) {
	for _, arg := range [...]struct {
		key   string
		field Field
	}{
		{"grid size", Grid}, {"workgroup size", Workgroup}, {event.ArgRegisters, Registers},
		{ArgAccumulationRegisters, AccumulationRegisters}, {ArgScalarRegisters, ScalarRegisters},
		{event.ArgSharedMemory, Shared}, {ArgScratch, Scratch},
	} {
		if v, ok := value(arg.field); ok {
			args.Int(arg.key, v)
		}
	}
}

// AddCounter adds a hardware counter's value, as an integer if it is one. The key
// starts with [event.CounterPrefix].
func AddCounter(args *event.ArgsBuilder, key string, v float64) {
	const exact = 1 << 53
	if -exact <= v && v <= exact && v == float64(int64(v)) {
		args.Int(key, int64(v))
	} else {
		args.Float(key, v)
	}
}
