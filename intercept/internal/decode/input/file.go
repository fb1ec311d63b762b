// Package input opens a file or standard input for the readers, and hides
// whether it is plain, gzip or zstd, whether it starts with a byte order mark, and
// whether its lines end in a carriage return alone.
package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/kernspan/kernspan/internal/system/atexit"
)

// headBytes is how much of a file is at hand to recognise it by.
const headBytes = 64 << 10

// Stdin is the name that stands for standard input.
const Stdin = "-"

// A File is an input that has been looked at and is ready to be read.
type File struct {
	Name     string    // for messages
	Head     []byte    // the start of the content, as Open gives it
	Size     int64     // bytes on disk; 0 for a pipe
	Modified time.Time // zero for a pipe

	path       string // empty if the input cannot be opened again
	compressed bool
	crOnly     bool // lines end in a carriage return alone
	mayGrow    bool // see AllowGrowth

	// Shelve keeps these in place of Head.
	headSize int
	headSum  uint32

	looked fs.FileInfo                 // the file's state at Look
	stat   func() (fs.FileInfo, error) // nil if there is no file that could change
	pipe   io.ReadCloser               // the content of an input that cannot be opened again
	done   atomic.Int64
}

// Look reads the head of the named file. Its errors do not repeat the name.
func Look(ctx context.Context, name string) (*File, error) {
	f := &File{Name: "standard input"}
	raw := os.Stdin
	if name != Stdin {
		var err error
		if raw, err = os.Open(name); err != nil {
			return nil, withoutPath(err)
		}
		f.Name = name
		f.path = name
	}
	info, err := raw.Stat()
	if err != nil {
		return nil, errors.Join(withoutPath(err), raw.Close())
	}
	from := io.ReadCloser(raw)
	switch {
	case !info.Mode().IsRegular():
		f.path = ""
	case name == Stdin:
		f.stat = raw.Stat
		from = io.NopCloser(raw)
	default:
		f.stat = func() (fs.FileInfo, error) { return os.Stat(name) }
	}
	if f.stat != nil {
		f.looked = info
		f.Size = info.Size()
		f.Modified = info.ModTime()
	}
	done := &f.done
	if !f.IsPipe() {
		done = new(atomic.Int64) // the file will be read again
	}
	content, err := f.decode(ctx, counter{ctx: ctx, file: from, done: done}, !f.IsPipe())
	if err != nil {
		return nil, err
	}
	// An error past the first bytes is left for the reader, which can say where
	// in the content it is.
	buffered := bufio.NewReaderSize(content, headBytes)
	head, err := buffered.Peek(headBytes)
	if len(head) == 0 && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, content.Close())
	}
	f.Head = head
	if endsLinesInCR(head) {
		f.crOnly = true
		f.Head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
	}
	if f.IsPipe() {
		f.Head = bytes.Clone(f.Head) // the buffer goes on being used
		f.pipe = f.lines(readCloser{Reader: buffered, close: content.Close})
		return f, nil
	}
	return f, content.Close()
}

// endsLinesInCR reports whether head is text with carriage returns and no line feeds.
func endsLinesInCR(head []byte) bool {
	text := bytes.TrimRight(head, "\r\n")
	return bytes.IndexByte(text, '\r') >= 0 && !bytes.ContainsAny(text, "\n\x00")
}

// Shelve frees Head until [File.Recall], as the heads of a cluster's many files add up.
// A pipe keeps its Head, which cannot be read again.
func (f *File) Shelve() {
	if f.IsPipe() || f.Head == nil {
		return
	}
	f.headSize = len(f.Head)
	f.headSum = crc32.ChecksumIEEE(f.Head)
	f.Head = nil
}

// Recall reads Head again, and fails if it is not the same.
func (f *File) Recall(ctx context.Context) error {
	if f.Head != nil {
		return nil
	}
	// Stat before opening: if a pipe has taken the file's place, opening it would block.
	now, err := f.stat()
	if err = change(f.looked, now, err, true); err != nil {
		return raise(ctx, f.Name, err)
	}
	again, err := Look(ctx, f.path)
	if err == nil && len(again.Head) >= f.headSize && crc32.ChecksumIEEE(again.Head[:f.headSize]) == f.headSum {
		f.Head = again.Head[:f.headSize]
		return nil
	}
	return raise(ctx, f.Name, cmp.Or(err, changed("was rewritten")))
}

// IsPipe reports whether the file can be opened only once.
func (f *File) IsPipe() bool { return f.path == "" }

// Open returns the content from its start. Reading it fails, at the latest at its
// end, if the file has changed since it was looked at. See also [Guard].
func (f *File) Open(ctx context.Context) (io.ReadCloser, error) {
	if f.IsPipe() {
		return f.guard(ctx, f.pipe), nil
	}
	if err := f.verify(ctx); err != nil {
		return nil, err
	}
	raw, err := os.Open(f.path)
	if err != nil {
		return nil, raise(ctx, f.Name, withoutPath(err))
	}
	from := io.ReadCloser(raw)
	if f.mayGrow {
		from = readCloser{Reader: io.LimitReader(raw, f.Size), close: raw.Close}
	}
	f.done.Store(0)
	content, err := f.decode(ctx, counter{ctx: ctx, file: from, done: &f.done}, false)
	if err != nil {
		return nil, cmp.Or(f.verify(ctx), err)
	}
	return f.guard(ctx, f.lines(content)), nil
}

// lines returns content with line feeds, if it has carriage returns in their place.
func (f *File) lines(content io.ReadCloser) io.ReadCloser {
	if !f.crOnly {
		return content
	}
	return lineFeeds{ReadCloser: content}
}

type lineFeeds struct{ io.ReadCloser }

func (r lineFeeds) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

// Plain returns the path of a plain file with the content, for a reader that must seek.
// If the input is packed or a pipe, that is a temporary copy. The reader calls remove when
// it is done, which deletes the copy or else tells ctx's guard if the file has changed.
func (f *File) Plain(ctx context.Context) (path string, remove func(), err error) {
	if !f.IsPipe() && !f.compressed {
		remove = func() { _ = f.verify(ctx) }
		return f.path, remove, f.verify(ctx)
	}
	content, err := f.Open(ctx)
	if err != nil {
		return "", nil, err
	}
	defer content.Close()
	tmp, err := os.CreateTemp("", "kernspan-input-*")
	if err != nil {
		return "", nil, unpackError(err)
	}
	remove = atexit.Add(func() { _ = os.Remove(tmp.Name()) })
	_, err = io.Copy(tmp, content)
	if err = errors.Join(err, tmp.Close()); err != nil {
		remove()
		return "", nil, unpackError(err)
	}
	return tmp.Name(), remove, nil
}

func unpackError(err error) error {
	// Only the temporary file's errors still have a path.
	if _, hasPath := errors.AsType[*fs.PathError](err); !hasPath {
		return err
	}
	return fmt.Errorf("unpack to a temporary file: %w; free some space or set TMPDIR", err)
}

// Done returns how many of the file's Size bytes have been read.
func (f *File) Done() int64 { return f.done.Load() }

// SetDone reports progress, from 0 to 1, for a reader that does not use Open.
func (f *File) SetDone(share float64) { f.done.Store(int64(share * float64(f.Size))) }

// withoutPath strips the operation and path from a file system error.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }
