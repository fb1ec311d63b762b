// Package live receives records from programs while they run.
//
// A recording library inside each traced process connects to a [Session] and streams
// its records. This package knows no GPU vendor. A package below it, cuda or rocm,
// has the library, gets it loaded into the process, and decodes its stream.
package live

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/internal/system/panics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Decoder reads the stream of one process to its end, and sends its events to out.
// The session calls it on a goroutine of its own for each process.
type Decoder func(ctx context.Context, stream io.Reader, out chan<- *event.Batch, problems *event.Problems) error

// Config says what a [Session] does.
type Config struct {
	Decode Decoder
	Notes  *Notes // gets the reasons why something was not recorded
	Paused bool   // start with capture off
}

// A Session receives the records of one command and its descendants.
type Session struct {
	channel *channel
	decode  Decoder
	notes   *Notes
	bells   bells

	maxWaiting int // connections that are accepted and not yet read

	// Calling disconnect cancels connected, which ends the connections that are still open.
	connected  context.Context
	disconnect context.CancelFunc
}

// Listen starts a session. It works only on Linux. The caller must Close it.
func Listen(cfg Config) (*Session, error) {
	channel, err := openChannel()
	if err != nil {
		return nil, fmt.Errorf("making the channel for traced processes: %w", err)
	}
	s := &Session{channel: channel, decode: cfg.Decode, notes: cfg.Notes, maxWaiting: spareDescriptors()}
	s.connected, s.disconnect = context.WithCancel(context.Background())
	s.Capture(!cfg.Paused)
	return s, nil
}

// Env returns the KEY=value pairs by which a recording library finds the session.
func (s *Session) Env() []string {
	return []string{"KERNSPAN_CHANNEL=" + s.channel.folder}
}

// Capture switches recording on or off in all processes, present and future.
// They are told at once. It is safe for concurrent use.
func (s *Session) Capture(on bool) {
	defer s.bells.ring()
	if on {
		s.channel.resume()
		return
	}
	if err := s.channel.pause(); err != nil {
		s.notes.Add(fmt.Sprintf("could not switch capture off: %v", err))
	}
}

// Read sends the events of every process that connects. It returns once
// [Session.Finish] has been called and every connection has ended.
func (s *Session) Read(ctx context.Context, out chan<- *event.Batch, problems *event.Problems) error {
	stopWatching := context.AfterFunc(ctx, func() { s.Finish(0) })
	defer stopWatching()
	defer s.noteRefusals()

	var readers errgroup.Group
	for conn := range s.connections() {
		// A decoder takes about 400 KB. If processes come and go faster than they can be read, they
		// must wait without one. So each first waits for its turn to send a batch, and those that
		// have ended by then are read one at a time.
		select {
		case out <- new(event.Batch):
		case <-ctx.Done():
		}
		hasEnded := hasHungUp(conn)
		served := make(chan struct{})
		readers.Go(func() error {
			defer close(served)
			return s.serve(ctx, conn, out, problems)
		})
		if hasEnded {
			<-served
		}
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// connections accepts processes as they come, until the session takes no more. They cannot wait in
// the listener's backlog, because a process that finds it full runs unrecorded.
func (s *Session) connections() <-chan *net.UnixConn {
	waiting := make(chan *net.UnixConn, s.maxWaiting)
	go func() {
		defer close(waiting)
		s.channel.accept(func(conn *net.UnixConn) {
			if len(waiting) == cap(waiting) {
				s.notes.Add("processes started faster than they could be read, so some may not be recorded")
			}
			waiting <- conn
		})
	}()
	return waiting
}

// serve decodes the stream of one process, and closes its connection.
func (s *Session) serve(
	ctx context.Context, conn *net.UnixConn, out chan<- *event.Batch, problems *event.Problems,
) error {
	defer func() { _ = conn.Close() }()
	if !isOwnUser(conn) {
		s.notes.Add("a process of another user was not recorded; run kernspan as that user")
		return nil
	}
	// CloseRead ends the stream, but the decoder still gets what was sent before it.
	stopWatching := context.AfterFunc(s.connected, func() { _ = conn.CloseRead() })
	defer stopWatching()
	removeBell := s.bells.add(conn)
	defer removeBell()
	var err error
	bug := panics.AsError(func() error {
		err = s.decode(ctx, conn, out, problems)
		return nil
	})
	if bug != nil { // the other processes go on
		s.notes.Add("a process is no longer recorded: " + bug.Error())
	}
	return err
}

// NotesSoFar returns the notes that have been added. It is safe for concurrent use.
func (s *Session) NotesSoFar() []string {
	s.noteRefusals()
	return s.notes.List()
}

func (s *Session) noteRefusals() {
	if s.channel.hasRefused() {
		s.notes.Add("some processes were not recorded, because too many started while kernspan was stopped " +
			"or behind; the sysctl net.core.somaxconn sets how many can wait")
	}
}

// TakeFile returns and removes a small file that a process has left in the channel's
// folder, because its socket was full. It returns nil if there is none.
func (s *Session) TakeFile(name string) []byte { return s.channel.takeFile(name) }

// Finish says that the command has exited. The session takes no new connection,
// and ends those that are still open after grace.
func (s *Session) Finish(grace time.Duration) {
	s.channel.stopAccepting()
	time.AfterFunc(grace, s.disconnect)
}

// Close removes the channel. Processes that still run stop tracing.
func (s *Session) Close() {
	s.disconnect()
	s.channel.close()
}
