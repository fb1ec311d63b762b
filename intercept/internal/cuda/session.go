// Package cuda records CUDA programs while they run.
package cuda

import (
	"context"
	"errors"
	"time"

	"github.com/kernspan/kernspan/pipeline/event"
)

// Options say what a [Session] records.
type Options struct {
	Getters bool // also record calls that only read state, such as cudaGetDevice
	Paused  bool // start with capture off
}

// A Session receives the records of one command and its descendants.
type Session struct{}

// Listen finds the library, or compiles and caches it, and makes the channel.
func Listen(Options) (*Session, error) { return nil, errors.ErrUnsupported }

// Env returns the KEY=value pairs to add to the command's environment.
func (s *Session) Env() []string { return nil }

// Capture switches recording on or off in all processes, present and future.
func (s *Session) Capture(bool) {}

// Read sends the events of every process that connects.
func (s *Session) Read(context.Context, chan<- *event.Batch, *event.Problems) error { return nil }

// Finish says that the command has exited.
func (s *Session) Finish(time.Duration) {}

// Close removes the channel.
func (s *Session) Close() {}

// Notes says why nothing, or not everything, was recorded.
func (s *Session) Notes() []string { return nil }

// HasDriver reports whether this machine has NVIDIA's driver.
func HasDriver() bool { return false }
