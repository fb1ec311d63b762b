//go:build linux

package rocm

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/live"
)

// buildObject compiles C text to path. Without "-shared" among the flags, it is a program.
func buildObject(t *testing.T, path, text string, flags ...string) string {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("there is no C compiler")
	}
	writeProgram(t, path, "")
	args := slices.Concat([]string{"-fPIC", "-xc", "-", "-xnone", "-Wl,--no-as-needed", "-o", path}, flags)
	cc := exec.Command("cc", args...)
	cc.Stdin = strings.NewReader(text)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func writeProgram(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func fakeSDK(t *testing.T, folder string, flags ...string) string {
	t.Helper()
	return buildObject(t, filepath.Join(folder, sdkFile), "void "+sdkEntry+"(void) {}", append(flags, "-shared")...)
}

// withoutROCm hides whatever the environment says of ROCm and Python.
func withoutROCm(t *testing.T) {
	t.Helper()
	names := []string{sdkVariable, toolsVariable, "ROCM_PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "LD_PRELOAD"}
	for _, name := range names {
		t.Setenv(name, "")
	}
	if sdk, err := FindSDK(nil); err == nil {
		t.Skip("this machine has " + sdk.Path)
	}
}

func TestFindSDK(t *testing.T) {
	withoutROCm(t)
	root := t.TempDir()
	at := func(path string) string { return filepath.Join(root, path) }
	const emptyMain = "int main(void) {}"
	machines := fakeSDK(t, at("rocm/lib"), "-Wl,-soname,"+sdkFile+".1")
	writeProgram(t, at("rocm/bin/rocprofv3"), "#!/bin/sh")

	wheels := fakeSDK(t, at("venv/lib/python3.12/site-packages/torch/lib"))
	python := buildObject(t, at("venv/bin/python3"), emptyMain)
	writeProgram(t, at("venv/pyvenv.cfg"), "")
	torchrun := writeProgram(t, at("venv/bin/torchrun"), "#!"+python+"\n")
	viaEnv := writeProgram(t, at("train.py"), "#!/usr/bin/env -S python3 -u\n")
	job := writeProgram(t, at("job.sh"), "#!/bin/sh\n")
	writeProgram(t, at("old/torch/lib/libamdhip64.so"), "")
	versioned := buildObject(t, at("rock/_rocm_sdk_core/lib/"+sdkFile+".1"), "void "+sdkEntry+"(void) {}", "-shared")

	bundled := fakeSDK(t, at("app/lib"))
	const register = "librocprofiler-register.so.0"
	linked := buildObject(t, at("app/lib/"+register), "int unused;", "-shared", "-Wl,-soname,"+register)
	app := buildObject(t, at("app/app"), emptyMain, linked, "-Wl,-rpath,"+at("app/lib"))

	onPath := "LD_LIBRARY_PATH=" + at("rocm/lib")
	activated := "PATH=" + at("venv/bin") + ":" + os.Getenv("PATH")
	for _, tt := range []struct {
		name, env, command string
		want               SDK
	}{
		{"by name", onPath, "true", SDK{Path: machines, isDefault: true}},
		{"ROCM_PATH", "ROCM_PATH=" + at("rocm"), "", SDK{Path: machines}},
		{"beside rocprofv3", "PATH=" + at("rocm/bin"), "", SDK{Path: machines}},
		{"the user's choice", sdkVariable + "=" + bundled, "", SDK{Path: bundled}},
		{"a wheel", onPath, python + " train.py", SDK{Path: wheels, Own: true}},
		{"a launcher's script", onPath, "env A=1 " + torchrun + " train.py", SDK{Path: wheels, Own: true}},
		{"a script through env", activated, viaEnv, SDK{Path: wheels, Own: true}},
		{"a shell's script", activated, job, SDK{Path: wheels, Own: true}},
		{"ROCm's own wheel", "PYTHONPATH=" + at("rock"), python, SDK{Path: versioned, Own: true}},
		{"an older PyTorch first", onPath + " PYTHONPATH=" + at("old"), python, SDK{Path: machines, isDefault: true}},
		{"a binary ignores Python", onPath + " " + activated, "true", SDK{Path: machines, isDefault: true}},
		{"a binary's own", onPath, app, SDK{Path: bundled, Own: true}},
		{"a binary's, which is the machine's", "ROCM_PATH=" + at("app"), app, SDK{Path: bundled}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			for pair := range strings.FieldsSeq(tt.env) {
				key, value, _ := strings.Cut(pair, "=")
				t.Setenv(key, value)
			}
			if got, err := FindSDK(strings.Fields(tt.command)); got != tt.want {
				t.Errorf("got %+v, %v\nwant %+v", got, err, tt.want)
			}
		})
	}
}

// Each of these would abort the program, or record nothing.
func TestFindSDKRefuses(t *testing.T) {
	withoutROCm(t)
	gone := buildObject(t, filepath.Join(t.TempDir(), "libgone.so"), "int unused;", "-shared", "-Wl,-soname,libgone.so")
	for want, path := range map[string]string{
		"found no " + sdkFile:  "",
		"No such file":         filepath.Join(t.TempDir(), sdkFile),
		"file too short":       writeProgram(t, filepath.Join(t.TempDir(), sdkFile), "text"),
		"libgone.so: cannot":   fakeSDK(t, t.TempDir(), gone),
		"it is of version 0":   fakeSDK(t, t.TempDir(), "-Wl,-soname,"+sdkFile+".0"),
		"it lacks " + sdkEntry: gone,
	} {
		t.Setenv(sdkVariable, path)
		if _, err := FindSDK(nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestListenRefusesAnUnloadableLibrary(t *testing.T) {
	for want, path := range map[string]string{
		"cannot be loaded": writeProgram(t, filepath.Join(t.TempDir(), "tool.so"), "text"),
		"without a colon":  "/a:b/tool.so",
	} {
		if _, err := Listen(Options{Library: path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestToolList(t *testing.T) {
	tool := buildObject(t, filepath.Join(t.TempDir(), "tool.so"), "int unused;", "-shared")
	for _, tt := range []struct {
		users, want string
		notes       int
	}{
		{"", "ours:", 0},
		{"a", "a:ours:", 0},
		{"a::b:", "a:b:ours:", 0},
		{"a:" + tool, "a:" + tool + ":ours:", 0},
		{"a:missing.so", "a:ours:", 1},
		{"/outer/libkernspan.so:", "ours:", 0},
	} {
		notes := new(live.Notes)
		if got := toolList(tt.users, "ours", notes); got != tt.want || len(notes.List()) != tt.notes {
			t.Errorf("%q: got %q and %q, want %q", tt.users, got, notes.List(), tt.want)
		}
	}
}

func TestSDKVariables(t *testing.T) {
	withoutROCm(t)
	folder := t.TempDir()
	sdk := fakeSDK(t, folder)
	roctx := buildObject(t, filepath.Join(folder, roctxFile+".1"), "int unused;", "-shared")
	t.Setenv("LD_PRELOAD", "libc.so.6")
	for _, tt := range []struct {
		options Options
		want    []string
	}{
		{Options{SDK: SDK{Path: sdk, isDefault: true}}, nil},
		{Options{SDK: SDK{Path: sdk}}, []string{sdkVariable + "=" + sdk}},
		{Options{SDK: SDK{Path: sdk, isDefault: true}, Operators: true}, []string{"LD_PRELOAD=libc.so.6:" + roctx}},
	} {
		tt.options.Library = sdk
		want := append([]string{toolsVariable + "=" + sdk + ":"}, tt.want...)
		if got, err := sdkEnv(tt.options, new(live.Notes)); !slices.Equal(got, want) {
			t.Errorf("got %q, %v\nwant %q", got, err, want)
		}
	}
}

func FuzzShebang(f *testing.F) {
	f.Add([]byte("#!/usr/bin/env -S A=1 python3 -u\nimport torch"))
	f.Fuzz(func(t *testing.T, head []byte) {
		line, _, _ := strings.Cut(string(head), "\n")
		if word := parseShebang(head); !strings.Contains(line, word) || strings.Contains(word, " ") {
			t.Errorf("%q is no word of the first line", word)
		}
	})
}

func FuzzLoaderList(f *testing.F) {
	f.Add("\tlinux-vdso.so.1 (0x7ffc)\n\tlibz.so.1 => /a b/libz.so.1 (0x7f14)\n")
	f.Add("\tlibz.so.1 => not found\n")
	f.Fuzz(func(t *testing.T, out string) {
		found, _ := parseList(out)
		for name, path := range found {
			if !strings.Contains(out, "\t"+name+" => "+path+" (") || strings.Contains(path, "\n") {
				t.Errorf("no line gives %q the path %q", name, path)
			}
		}
	})
}
