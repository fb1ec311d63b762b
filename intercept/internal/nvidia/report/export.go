package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/system/atexit"
)

// An ExportError says that a tool could not export a report. Nothing of the report was read.
type ExportError string

func (e ExportError) Error() string { return string(e) }

// Read exports f to a temporary file, and calls read with that file under f's name.
func (t *Tool) Read(ctx context.Context, f *input.File, read func(export *input.File) error) error {
	program, err := t.Find(f)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "kernspan-export-*")
	if err != nil {
		return fmt.Errorf("make a folder for %s's export: %w; free some space or set TMPDIR", t.program, err)
	}
	remove := atexit.Add(func() { _ = os.RemoveAll(folder) })
	defer remove()

	job := exporter{Tool: t, path: program, folder: folder}
	if err := job.export(ctx, f); err != nil {
		return err
	}
	export, err := input.Look(ctx, job.exportPath())
	if err != nil {
		return err
	}
	export.Name = f.Name
	export.Modified = f.Modified
	defer f.SetDone(1)
	return read(export)
}

// An exporter runs a tool once. All that the tool writes goes to a temporary folder.
type exporter struct {
	*Tool
	path   string // of the program
	folder string
}

func (e exporter) exportPath() string { return filepath.Join(e.folder, exportName+e.exportExtension) }

func (e exporter) errorsPath() string { return filepath.Join(e.folder, "errors") }

// printedPath is where the tool's standard output goes.
func (e exporter) printedPath() string {
	if e.printsExport {
		return e.exportPath()
	}
	return filepath.Join(e.folder, "printed")
}

func (e exporter) export(ctx context.Context, f *input.File) error {
	plain, remove, err := f.Plain(ctx)
	if err != nil {
		return err
	}
	defer remove()
	report, err := e.link(plain, f.Name)
	if err != nil {
		return err
	}
	failure := e.run(ctx, report)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if info, err := os.Stat(e.exportPath()); failure == nil && (err != nil || info.Size() == 0) {
		failure = errors.New("it wrote nothing")
	}
	if failure == nil {
		return nil
	}
	words := cmp.Or(lastWords(e.errorsPath()), lastWords(e.printedPath()))
	words = strings.ReplaceAll(words, report, f.Name)
	return ExportError(fmt.Sprintf("%s could not export it (%s); check that the report is whole, and no newer than %s",
		e.program, human.Line(cmp.Or(words, failure.Error())), e.path))
}

// link returns the name by which the tool finds the report. That is a link in the tool's own
// folder, so the tool can neither take the user's name for a flag nor write beside the file.
// Where links are not allowed, it is the report's absolute path.
func (e exporter) link(path, userName string) (string, error) {
	target, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	name := "report" + e.extensions[0]
	if extensionOf(userName) == oldExtension {
		name = "report" + oldExtension
	}
	if os.Symlink(target, filepath.Join(e.folder, name)) != nil {
		return target, nil //nolint:nilerr // the path serves as well
	}
	return name, nil
}

func (e exporter) run(ctx context.Context, report string) error {
	printed, err := os.Create(e.printedPath())
	if err != nil {
		return err
	}
	defer func() { _ = printed.Close() }()
	complaints, err := os.Create(e.errorsPath())
	if err != nil {
		return err
	}
	defer func() { _ = complaints.Close() }()
	folder, err := filepath.Abs(e.folder)
	if err != nil {
		return err
	}

	cmd := exec.Command(e.path, slices.Concat(e.args, []string{report})...)
	cmd.Dir = folder
	cmd.Env = append(os.Environ(), "TMPDIR="+folder, "LC_ALL=C") // ncu spells numbers by the locale
	cmd.Stdout = printed
	cmd.Stderr = complaints
	kill, err := startKillable(cmd)
	if err != nil {
		return err
	}
	kill = atexit.Add(kill)
	defer kill()
	stop := context.AfterFunc(ctx, kill)
	defer stop()
	return cmd.Wait()
}

// lastWords returns the last lines of a file as one.
func lastWords(path string) string {
	const maxBytes = 600
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	offset, _ := file.Seek(-maxBytes, io.SeekEnd) // a shorter file is read from its start
	tail, _ := io.ReadAll(file)                   // what could be read is enough for a message
	words := string(tail)
	if _, lines, ok := strings.Cut(strings.TrimSpace(words), "\n"); ok && offset > 0 {
		words = lines // the first line lacks its start
	}
	return strings.Join(strings.Fields(words), " ")
}
