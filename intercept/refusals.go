package intercept

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/decode/sqlite"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// A toolError refuses the file of a profiler that we know and do not read.
type toolError struct {
	text string

	// twin ends the name of a file that we read and that has the same records, if one lies
	// in the same folder.
	twin string
}

func (e *toolError) Error() string { return e.text }

// hasTwin reports whether the twin lies beside the refused file.
func (e *toolError) hasTwin(path string) bool {
	return e.twin != "" && hasSibling(path, e.twin)
}

// hasSibling reports whether path's folder has a file whose unpacked name ends in suffix.
func hasSibling(path, suffix string) bool {
	entries, _ := os.ReadDir(filepath.Dir(path)) // a file that cannot be listed is not read either
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return strings.HasSuffix(input.Unpacked(entry.Name()), suffix)
	})
}

const nvprofRefusal = "this is nvprof's output, which kernspan does not read; trace the program with " +
	"`kernspan record -- PROGRAM`, or with `nsys profile --export sqlite PROGRAM` and use the .sqlite file"

var (
	errNvprof    = &toolError{text: nvprofRefusal}
	errNsysStats = &toolError{
		text: "this is a table of `nsys stats`, which has only a part of the trace; " +
			"use the .sqlite file that it was made from, or run `nsys export --type sqlite REPORT.nsys-rep`",
		twin: ".sqlite",
	}
	errRocprofV2 = &toolError{
		text: "this is a CSV of rocprofv2, of which kernspan reads only counters; " +
			"trace the program with `rocprofv3 --runtime-trace -- PROGRAM`",
		twin: "pmc_perf.csv",
	}
	errRocprofSys = &toolError{
		text: "this is the Perfetto trace of rocprof-sys (Omnitrace), which kernspan does not read; " +
			"run it with ROCPROFSYS_USE_ROCPD=ON and use the .db file, or use `rocprofv3 --runtime-trace -- PROGRAM`",
		twin: ".db",
	}

	errTextFirst = errors.New(`other text comes before the trace's JSON; remove all before its first "{"`)
)

// These match the banners and the header lines of the tools' tables.
var (
	nvprofLine = tableLine(`==\d+== NVPROF is profiling`, `=+\d*=+ Profiling result:`, `Start,Duration,(Grid X|Name)`,
		`Type,Time\(%\),Time,Calls`)
	nsysStatsLine = tableLine(`Time ?\(%\),Total Time`, `(API )?Start ?\(\w+\),(Duration|End|API Dur) ?\(`,
		`Total \(\w+\),Count,Avg`)
	rocprofV2Line = tableLine(`Dispatch_ID,GPU_ID,Queue_ID,`,
		`Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID`,
		`Domain,Operation,(Kernel_Name,)?Start_Timestamp,Stop_Timestamp`, `Domain,ROCTX_ID,`)

	rocprofSysWord = regexp.MustCompile(`rocprofsys|rocprof-sys|omnitrace`)
)

// tableLine matches a line with any of the given starts. A comma in them stands for any usual
// separator, and cells may be quoted.
func tableLine(starts ...string) *regexp.Regexp {
	pattern := strings.ReplaceAll(strings.Join(starts, "|"), ",", `"?[,;\t ] *"?`)
	return regexp.MustCompile(`(?m)^ *"?(` + pattern + `)`)
}

// otherTool returns the refusal of a file that no reader takes.
func otherTool(f *input.File) error {
	switch {
	case isRocprofSys(f):
		return errRocprofSys
	case nvprofLine.Match(f.Head):
		return errNvprof
	case nsysStatsLine.Match(f.Head):
		return errNsysStats
	case rocprofV2Line.Match(f.Head):
		return errRocprofV2
	case strings.HasSuffix(input.Unpacked(f.Name), ".json") && bytes.Contains(f.Head, []byte(`"traceEvents"`)):
		return errTextFirst
	}
	return errUnknown
}

func isRocprofSys(f *input.File) bool {
	const packetTag = '\n' // starts each packet of a Perfetto trace
	if f.Head[0] != packetTag {
		return false
	}
	name := filepath.Base(input.Unpacked(f.Name))
	hasUsualName := strings.Contains(name, "perfetto-trace") && strings.HasSuffix(name, ".proto")
	isBinary := bytes.IndexByte(f.Head, 0) >= 0 || !utf8.Valid(f.Head)
	return hasUsualName || isBinary && rocprofSysWord.Match(f.Head)
}

// otherDatabase returns the refusal of a database that no reader takes.
func otherDatabase(db *sqlite.DB) emit.ForeignError {
	isCUPTI := func(table string) bool { return strings.HasPrefix(table, "CUPTI_ACTIVITY_KIND_") }
	if db.Has("StringTable") && slices.ContainsFunc(db.Tables(), isCUPTI) {
		return nvprofRefusal
	}
	return "this SQLite database is no profiler's that we know; " + known
}
