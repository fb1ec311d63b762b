// Package report has Nsight Systems and Nsight Compute export their own reports, whose formats
// nothing else can read.
package report

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/internal/render/human"
)

// A Tool is a program that exports one kind of report.
type Tool struct {
	program    string
	magic      string
	extensions []string // of reports; the first is the usual one

	exportExtension string
	args            []string // all but the report, which comes last
	printsExport    bool     // and does not write it to a file
	refusal         string   // for a machine without the program; %s is the report
}

// oldExtension is that of Nsight Systems' reports until 2021.3, and the only one that those
// releases take.
const oldExtension = ".qdrep"

// exportName is the export's name in the tool's working folder, less the extension.
const exportName = "export"

// The tools.
var (
	Systems = &Tool{
		program:         "nsys",
		magic:           "NVIDIA Tegra Profiler Report",
		extensions:      []string{".nsys-rep", oldExtension},
		exportExtension: ".sqlite",
		args:            []string{"export", "--type", "sqlite", "--quiet", "true", "--output", exportName + ".sqlite"},
		refusal: "only Nsight Systems can read its own reports; " +
			"run `nsys export --type sqlite %s` and use the .sqlite file, or put nsys on PATH",
	}
	Compute = &Tool{
		program:         "ncu",
		magic:           "NVR\x00",
		extensions:      []string{".ncu-rep", ".ncu-repz"},
		exportExtension: ".csv",
		args:            []string{"--csv", "--page", "raw", "--print-units", "base", "--import"},
		printsExport:    true,
		refusal: "only Nsight Compute can read its own reports; " +
			"run `ncu --csv --page raw --import %s > counters.csv` and use that file, or put ncu on PATH",
	}
)

// Wrote reports whether f is one of t's reports. A file that only has the name of one counts
// too, so that the tool can say what is wrong with it.
func (t *Tool) Wrote(f *input.File) bool {
	return bytes.HasPrefix(f.Head, []byte(t.magic)) || t.names(f.Name)
}

// names reports whether path has the extension of t's reports.
func (t *Tool) names(path string) bool { return slices.Contains(t.extensions, extensionOf(path)) }

func extensionOf(path string) string { return strings.ToLower(filepath.Ext(input.Unpacked(path))) }

// ExportPath returns where a user would keep the export of the report at path. If path is not
// named as a report is, it returns false.
func ExportPath(path string) (string, bool) {
	path = input.Unpacked(path)
	for _, t := range []*Tool{Systems, Compute} {
		if t.names(path) {
			return strings.TrimSuffix(path, filepath.Ext(path)) + t.exportExtension, true
		}
	}
	return path, false
}

// Find returns the path of t's program, on PATH or beside the CUDA toolkit. Without one, the error
// says how to export f elsewhere.
func (t *Tool) Find(f *input.File) (string, error) {
	for _, name := range t.places() {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	name := "REPORT" + t.extensions[0]
	if !f.IsPipe() {
		name = human.Shell(f.Name)
	}
	return "", fmt.Errorf(t.refusal, name)
}

// places returns where t's program may be, the likeliest first.
func (t *Tool) places() []string {
	const usualToolkit = "/usr/local/cuda"
	toolkit := cmp.Or(os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), usualToolkit)
	installs := []string{filepath.Join(toolkit, "nsight-*")}
	if strings.HasPrefix(toolkit, usualToolkit) { // NVIDIA's packages keep Nsight apart
		installs = append(installs, "/opt/nvidia/nsight-*/*")
	}

	places := []string{t.program, filepath.Join(toolkit, "bin", t.program)}
	for _, folder := range []string{"bin", "host/target-*"} { // Nsight Compute has a copy of nsys in the second
		for _, install := range installs {
			found, _ := filepath.Glob(filepath.Join(install, folder, t.program)) // a bad pattern finds nothing
			slices.Reverse(found)                                                // the newest first
			places = append(places, found...)
		}
	}
	return places
}
