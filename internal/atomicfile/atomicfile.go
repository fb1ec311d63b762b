// Package atomicfile writes a file that appears whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A File is written under a hidden name beside its path, until it is committed.
type File struct {
	Path string // as the user gave it

	size   int64
	file   *os.File
	target string // empty for a pipe or device, which is written in place
}

// Create starts a file. An existing one stays as it is until Commit.
func Create(path string) (*File, error) {
	f := &File{Path: path, target: path}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		f.target = resolved
	}
	var err error
	if info, statErr := os.Stat(path); statErr == nil && !info.Mode().IsRegular() {
		f.target = ""
		f.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	} else {
		hidden := filepath.Join(filepath.Dir(f.target), ".kernspan-"+rand.Text()[:10]+".tmp")
		f.file, err = os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("write %s: there is no folder %s; create it first", path, filepath.Dir(path))
	}
	if err != nil {
		return nil, f.named(err)
	}
	return f, nil
}

// named puts the user's path in the place of the hidden one.
func (f *File) named(err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("write %s: %w", f.Path, err)
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	f.size += int64(n)
	return n, f.named(err)
}

// Written returns the path, and how much has been written.
func (f *File) Written() (path string, size int64) { return f.Path, f.size }

// Commit puts the file in its place.
func (f *File) Commit() error {
	err := f.file.Close()
	if err == nil && f.target != "" {
		err = os.Rename(f.file.Name(), f.target)
	}
	return f.named(err)
}

// Discard removes the file, unless it was committed.
func (f *File) Discard() {
	_ = f.file.Close()
	if f.target != "" {
		_ = os.Remove(f.file.Name())
	}
}
