// Release builds kernspan's archives for every platform, and their checksums:
//
//	go run ./internal/release [-version V] [-o dist]
//
// The same commit, version and compilers give the same bytes.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

// A version goes into file names and the linker's flags.
var validVersion = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)

type release struct {
	version, output, sysroots string
	platforms                 []string

	root, scratch string
	time          time.Time // of every file in the archives
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("release: ")
	var r release
	flag.StringVar(&r.version, "version", "", "name the release `V` (default: what git describe says)")
	flag.StringVar(&r.output, "o", "dist", "write to `FOLDER`")
	flag.StringVar(&r.sysroots, "sysroots", "", "build the CUDA recording library against the glibc of conda-forge's sysroot packages in `PREFIX`")
	list := flag.String("platforms", strings.Join(platforms, ","), "build for those in `LIST`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	r.platforms = strings.Split(*list, ",")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := r.make(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (r release) make(ctx context.Context) (err error) {
	for _, platform := range r.platforms {
		if !slices.Contains(platforms, platform) {
			return fmt.Errorf("there is no platform %q; choose from %s", platform, strings.Join(platforms, ", "))
		}
	}
	if err := r.readCheckout(ctx); err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp("", "kernspan-release-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(r.scratch) }()
	if err := os.MkdirAll(r.output, 0o777); err != nil {
		return err
	}
	common, err := r.commonFiles(ctx)
	if err != nil {
		return err
	}

	var sums []byte
	for _, platform := range r.platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		name, content, err := r.archive(ctx, target{goos, goarch}, common)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		path := filepath.Join(r.output, name)
		if err := os.WriteFile(path, content, 0o666); err != nil {
			return err
		}
		log.Printf("wrote %s (%.1f MB)", path, float64(len(content))/1e6)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	return os.WriteFile(filepath.Join(r.output, "SHA256SUMS"), sums, 0o666)
}

// readCheckout finds the repository, its commit's time and, if need be, the version.
func (r *release) readCheckout(ctx context.Context) (err error) {
	if r.root, err = r.line(ctx, "go", "list", "-m", "-f", "{{.Dir}}"); err != nil {
		return err
	}
	if r.version == "" {
		if r.version, err = r.line(ctx, "git", "describe", "--tags", "--always", "--dirty"); err != nil {
			return err
		}
	}
	if !validVersion.MatchString(r.version) {
		return fmt.Errorf("%q is no version; give one such as -version v1.2.3", r.version)
	}
	stamp, err := r.line(ctx, "git", "log", "-1", "--no-show-signature", "--format=%ct")
	if err != nil {
		return err
	}
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	r.time = time.Unix(seconds, 0).UTC()
	return err
}

// run returns what a command prints when it is run in the repository.
func (r release) run(ctx context.Context, env []string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.root, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

func (r release) line(ctx context.Context, args ...string) (string, error) {
	out, err := r.run(ctx, nil, args...)
	return strings.TrimSpace(string(out)), err
}
