package main

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

const (
	module      = "github.com/kernspan/kernspan"
	testVersion = "v0.0.1-test"
)

// slow skips a test that compiles kernspan anew, and may download modules to do so.
func slow(t *testing.T) {
	t.Helper()
	if os.Getenv("KERNSPAN_TEST_ALL") == "" {
		t.Skip("builds from a git checkout, with the network; set KERNSPAN_TEST_ALL=1")
	}
	if os.Getenv("GIT_DIR")+os.Getenv("GIT_INDEX_FILE") != "" {
		t.Skip("in a git hook, its commits would go to the real repository")
	}
	t.Parallel()
}

func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

func read(t *testing.T, elem ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q is not in %.500q", want, got)
	}
}

func fileURL(elem ...string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(elem...)), "/")
}

// programName is what the command's file is called on this system.
func programName() string {
	if runtime.GOOS == "windows" {
		return "kernspan.exe"
	}
	return "kernspan"
}

// publish commits and tags the working tree in a new repository, dir/origin. With
// the variables it returns, git finds the module there and can reach only files.
func publish(t *testing.T, dir string) []string {
	t.Helper()
	env := []string{
		"GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig"),
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_ALLOW_PROTOCOL=file",
	}
	for _, args := range [][]string{
		{"config", "--global", "url." + fileURL(dir, "origin") + ".insteadOf", "https://" + module},
		{"config", "--global", "user.name", "test"},
		{"config", "--global", "user.email", "test@example.com"},
		{"config", "--global", "maintenance.auto", "false"}, // it would outlive the test
		{"init", "origin"},
		{"-C", "origin", "--work-tree", tracetest.Root(), "add", "--all"},
		{"-C", "origin", "commit", "--quiet", "--message", "test"},
		{"-C", "origin", "tag", testVersion},
	} {
		run(t, dir, env, append([]string{"git"}, args...)...)
	}
	return env
}

// checkConverts checks a kernspan's version, and has it convert a real trace and read the result.
func checkConverts(t *testing.T, kernspan, examples string) {
	t.Helper()
	dir := t.TempDir()
	version := run(t, dir, nil, kernspan, "--version")
	if want := "kernspan version " + testVersion; version != want {
		t.Errorf("--version says %q, want %q", version, want)
	}
	summary := run(t, dir, nil, kernspan, "convert", filepath.Join(examples, "cuda-graph.json.gz"))
	contains(t, summary, "58 API calls, 160 kernels, 8 copies, 24 memsets; linked 192 of 192")
	stats := run(t, dir, nil, kernspan, "stats", "cuda-graph.pftrace", "--json")
	contains(t, stats, `"linked": 192,`)
}

// checkLinuxProgram checks that a kernspan is static and stripped, and records with no C compiler.
func checkLinuxProgram(t *testing.T, kernspan string) {
	t.Helper()
	program, err := elf.NewFile(bytes.NewReader(read(t, kernspan)))
	if err != nil {
		t.Fatal(err)
	}
	for _, section := range []string{".interp", ".dynamic", ".symtab"} {
		if program.Section(section) != nil {
			t.Errorf("a static, stripped program has no %s", section)
		}
	}
	record := func(backend, mock string, env []string) string {
		env = append(env, "CC=no-compiler", "XDG_CACHE_HOME="+t.TempDir())
		return run(t, t.TempDir(), env, kernspan, "record", "--backend", backend, "--", mock, "steps=3")
	}
	mock, env := tracetest.MockCUDA(t)
	contains(t, record("cuda", mock, env), "3 API calls, 3 kernels; linked 3 of 3")
	mock, env = tracetest.MockHIP(t)
	contains(t, record("rocprofiler", mock, env), "3 kernels; linked 3 of 3")
	checkRecordsPython(t, kernspan, "CC=no-compiler")
}

// checkRecordsPython has a kernspan record a Python program on the mock, and find the line of its launch.
func checkRecordsPython(t *testing.T, kernspan string, moreEnv ...string) {
	t.Helper()
	pythons := filepath.SplitList(os.Getenv("KERNSPAN_PYTHONS"))
	if len(pythons) == 0 {
		tracetest.Missing(t, "Python interpreters", errors.New("KERNSPAN_PYTHONS is not set"))
	}
	dir := t.TempDir()
	const program = "import mockcuda\n\ndef step():\n    mockcuda.launch(us=7)\n\nstep()\nstep()\n"
	if err := writeFile(filepath.Join(dir, "train.py"), []byte(program)); err != nil {
		t.Fatal(err)
	}
	mock, env := tracetest.MockCUDA(t)
	packages := filepath.Join(dir, "site-packages") // so that the mock's lines are not the user's
	if err := os.Symlink(filepath.Dir(mock), packages); err != nil {
		t.Fatal(err)
	}
	env = slices.Concat(env, moreEnv, []string{"PYTHONPATH=" + packages, "XDG_CACHE_HOME=" + t.TempDir()})

	summary := run(t, dir, env, kernspan, "record", "-o", "train.pftrace", "--", pythons[0], "train.py")
	contains(t, summary, "2 kernels; linked 2 of 2")
	lines := run(t, dir, nil, kernspan, "stats", "train.pftrace", "--table", "lines", "--csv")
	contains(t, lines, "train.py,4,step,14000,")
}

// releaseClone runs GoReleaser for this machine's platform in a new clone of origin,
// and returns the folder that holds the archive.
func releaseClone(t *testing.T, origin string, gitEnv []string) string {
	t.Helper()
	clone := t.TempDir()
	run(t, clone, gitEnv, "git", "clone", origin, ".")
	if err := writeFile(filepath.Join(clone, ignoredFile), nil); err != nil {
		t.Fatal(err)
	}
	env := slices.Concat(gitEnv, []string{"PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH})
	run(t, clone, env, "goreleaser", "release")
	return filepath.Join(clone, "dist")
}

// ignoredFile stands for what a checkout may hold and an archive must not.
const ignoredFile = "examples/python/__pycache__/gpu_spans.pyc"

func TestArchive(t *testing.T) {
	slow(t)
	folder := "kernspan_" + testVersion + "_" + runtime.GOOS + "_" + runtime.GOARCH
	name := folder + ".tar.gz"
	if runtime.GOOS == "windows" {
		name = folder + ".zip"
	}
	dir := t.TempDir()
	gitEnv := publish(t, dir)
	dist := releaseClone(t, fileURL(dir, "origin"), gitEnv)
	otherDist := releaseClone(t, fileURL(dir, "origin"), gitEnv)

	archive := read(t, dist, name)
	if !bytes.Equal(archive, read(t, otherDist, name)) {
		t.Error("the archives of two clones differ")
	}
	sums := string(read(t, dist, "SHA256SUMS"))
	if want := fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), name); sums != want {
		t.Errorf("SHA256SUMS holds %q, want %q", sums, want)
	}

	run(t, dir, nil, "tar", "-xf", filepath.Join(dist, name))
	unpacked := filepath.Join(dir, folder)
	for path, want := range map[string]string{
		"LICENSE":                   "Permission is hereby granted",
		"README.md":                 "# kernspan",
		"examples/cuda/mixed.cu":    "__global__",
		"docs/record.md":            "kernspan record",
		"THIRD_PARTY_NOTICES.txt":   "======== github.com/urfave/cli/",
		"completions/kernspan.bash": "complete -o default",
		"completions/_kernspan":     "#compdef kernspan",
		"completions/kernspan.fish": "complete -c kernspan",
		"completions/kernspan.ps1":  "Register-ArgumentCompleter",
	} {
		contains(t, string(read(t, unpacked, path)), want)
	}
	if _, err := os.Stat(filepath.Join(unpacked, ignoredFile)); err == nil {
		t.Errorf("the archive holds %s, which git ignores", ignoredFile)
	}
	kernspan := filepath.Join(unpacked, programName())
	checkConverts(t, kernspan, filepath.Join(unpacked, "examples"))
	if runtime.GOOS == "linux" {
		checkLinuxProgram(t, kernspan)
	}
}

func TestGoInstall(t *testing.T) {
	slow(t)
	root := tracetest.Root()
	dir := t.TempDir()
	gitEnv := publish(t, dir)

	// The made-up version goes into a module cache of its own. The user's cache is the
	// proxy for the dependencies, which go.sum has vouched for.
	run(t, root, nil, "go", "mod", "download")
	userCache := run(t, root, nil, "go", "env", "GOMODCACHE")
	moduleEnv := []string{
		"GOMODCACHE=" + filepath.Join(dir, "modules"),
		"GOBIN=" + dir,
		"GOPROXY=" + fileURL(userCache, "cache", "download"),
		"GOSUMDB=off",
		"GOPRIVATE=" + module,
		"GONOPROXY=" + module,
	}
	// These are the settings of .goreleaser.yaml, so the two builds share Go's build cache.
	buildEnv := []string{
		"CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false",
	}
	env := slices.Concat(gitEnv, moduleEnv, buildEnv)
	run(t, dir, env, "go", "install", "-modcacherw", module+"/cmd/kernspan@"+testVersion)
	kernspan := filepath.Join(dir, programName())
	checkConverts(t, kernspan, filepath.Join(root, "examples"))
	if runtime.GOOS == "linux" {
		checkRecordsPython(t, kernspan)
	}
}

func TestMissingSysrootIsAnError(t *testing.T) {
	t.Setenv("SYSROOTS", t.TempDir())
	_, err := sysrootFlags("arm64")
	contains(t, fmt.Sprint(err), "aarch64-conda-linux-gnu")
}

func TestMissingCompilerLeavesAnEmptyLibrary(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	dir := t.TempDir()
	if err := prepareLibraries(dir, "arm64"); err != nil {
		t.Fatal(err)
	}
	for _, vendor := range vendors {
		if library := read(t, dir, "libkernspan-"+vendor+".so"); len(library) > 0 {
			t.Errorf("the library for %s has %d bytes", vendor, len(library))
		}
	}
}

func TestModuleWithNoLicenceIsAnError(t *testing.T) {
	dir := t.TempDir()
	d := dependency{module: "example.com/m v1.0.0", moduleDir: dir, dir: dir}
	_, err := d.licenceFiles()
	contains(t, fmt.Sprint(err), "example.com/m v1.0.0 has no licence")
}
