//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/kernspan/kernspan/bench/internal/measure"
	"github.com/kernspan/kernspan/internal/testkit/synthetic"
)

const ranks = 16

// folder measures one kernspan on a folder of gzipped ranks, against a kernspan for each rank.
// As many of those run at once as there are cores.
func (b *bench) folder() error {
	packed := filepath.Join(b.dir, "trace.json.gz")
	if _, err := measure.Run("sh", "-c", `gzip -c "$0" >"$1"`, b.input, packed); err != nil {
		return err
	}
	folder := filepath.Join(b.dir, "ranks")
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	if err := synthetic.Cluster(folder, packed, ranks); err != nil {
		return err
	}

	const convertEach = `rm -f "$1"/*.pftrace; ls "$1" | xargs -P "$2" -I {} "$0" convert "$1/{}" -o "$1/{}.pftrace"`
	const statsOfEach = `rm -f "$1"/*.pftrace; ls "$1" | xargs -P "$2" -I {} "$0" stats "$1/{}"`
	cores := runtime.GOMAXPROCS(0)
	separately := func(name, script string) measure.Side {
		return measure.Side{Name: name, Command: []string{"sh", "-c", script, b.kernspan, folder, fmt.Sprint(cores)}}
	}
	t, err := race(b.rounds,
		separately("convert each rank", convertEach),
		separately("stats of each rank", statsOfEach),
		b.running("convert, --memory 4GiB", "convert", folder, "--memory", "4GiB", "-o", b.output()),
		b.running("stats, --memory 4GiB", "stats", folder, "--memory", "4GiB"),
		b.converting("convert, default memory", folder))
	if err != nil {
		return err
	}
	fmt.Printf("on %d cores, convert takes %.2f and stats %.2f of the time of separate processes; the target is 1.25\n",
		cores, t[2]/t[0], t[3]/t[1])
	return os.RemoveAll(folder)
}
