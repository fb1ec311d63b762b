// Package xla holds what the two formats of XLA's profiler share: what its stats mean, and how
// it names planes, lines and events.
package xla

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// How XLA names planes, which are the processes of its JSON, and their lines.
const (
	HostPlane   = "/host:"
	DevicePlane = "/device:"
	GPUPlane    = "/device:GPU:"
	StreamLine  = "Stream #"

	// FirstDerivedLine is the lowest id of the lines on which XLA draws its ops, modules and
	// steps again over a GPU's kernels.
	FirstDerivedLine = 0xdeadbeef
)

// Year2001 tells Unix times from those that count from the start of the profile.
const Year2001 = 1e18

// OtherDevice refuses a trace whose only work is on the named plane.
func OtherDevice(plane string) error {
	return emit.ForeignError(fmt.Sprintf("this trace's work ran on %.40q, and kernspan reads only XLA's GPUs; "+
		"open it in XProf or ui.perfetto.dev", plane))
}

// Vendor returns the GPU's vendor, given what is known and the name of one more call. A HIP call
// outweighs any other.
func Vendor(known, call string) string {
	switch {
	case strings.HasPrefix(call, "hip"):
		return "AMD"
	case known == "" && strings.HasPrefix(call, "cu"):
		return "NVIDIA"
	}
	return known
}

// LeadingInt returns the number that text starts with. If there is none, it returns otherwise.
func LeadingInt(text string, otherwise int64) int64 {
	rest := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseInt(text[:len(text)-len(rest)], 10, 64)
	if err != nil {
		return otherwise
	}
	return n
}

// StreamName returns "Compute" for the line "Stream #14(Compute)".
func StreamName(line string) string {
	_, name, _ := strings.Cut(line, "(")
	return strings.TrimSuffix(name, ")")
}
