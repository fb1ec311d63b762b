package synthetic

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// Cluster writes a copy of a gzipped PyTorch trace into dir for each rank. Only the
// rank differs: the host, pids, ids and times repeat, so that any collision shows.
// The files' names do not sort by rank.
func Cluster(dir, trace string, ranks int) error {
	body, err := packFields(trace) // once, since gzip streams can be joined
	if err != nil {
		return fmt.Errorf("%s: %w", trace, err)
	}
	for rank := range ranks {
		const format = `{"host_name": "node", "distributedInfo": {"rank": %d, "world_size": %d},`
		head, err := pack(strings.NewReader(fmt.Sprintf(format, rank, ranks)))
		if err != nil {
			return err
		}
		path := filepath.Join(dir, fmt.Sprintf("worker%d.json.gz", ranks-rank))
		if err := os.WriteFile(path, append(head, body...), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// packFields returns what follows a gzipped trace's first brace, gzipped again.
func packFields(trace string) ([]byte, error) {
	file, err := os.Open(trace)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it is only read
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	content := bufio.NewReader(unpacked)
	if _, err := content.ReadString('{'); err != nil {
		return nil, err
	}
	return pack(content)
}

func pack(content io.Reader) ([]byte, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.Copy(w, content)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}
