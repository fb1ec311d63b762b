package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// maxZstdWindow is what zstd's own tool accepts without a flag.
const maxZstdWindow = 128 << 20

// decode returns raw's content. It closes raw when the content is closed, or if
// it fails.
func (f *File) decode(ctx context.Context, raw counter) (io.ReadCloser, error) {
	var r io.ReadCloser = readCloser{raw, raw.file.Close}
	if f.path == "" {
		r = readAhead(ctx, r) // a read of a silent pipe must not outlast ctx
	}
	packed := bufio.NewReaderSize(r, 64<<10)
	magic, _ := packed.Peek(len(zstdMagic)) // an error recurs on the first read
	content := io.ReadCloser(readCloser{packed, r.Close})
	switch {
	case bytes.HasPrefix(magic, gzipMagic):
		z, err := gzip.NewReader(packed)
		if err != nil {
			return nil, errors.Join(damaged("gzip", err), r.Close())
		}
		f.compressed, content = true, readAhead(ctx, readCloser{unpacker{z, "gzip"}, r.Close})
	case bytes.HasPrefix(magic, zstdMagic):
		z, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, errors.Join(damaged("zstd", err), r.Close())
		}
		f.compressed, content = true, readAhead(ctx, readCloser{unpacker{z, "zstd"}, r.Close})
	}
	text := bufio.NewReader(content)
	if first, _ := text.Peek(1); len(first) == 0 || first[0] < utf8.RuneSelf {
		return readCloser{text, content.Close}, nil // spares gigabytes the transformer's two copies
	}
	return readCloser{transform.NewReader(text, unicode.BOMOverride(transform.Nop)), content.Close}, nil
}

// A counter reads a file, noting the progress, until ctx is done.
type counter struct {
	ctx  context.Context
	file *os.File
	done *atomic.Int64
}

func (c counter) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	n, err := c.file.Read(p)
	c.done.Add(int64(n))
	return n, bare(err)
}

// An unpacker names the compression in a decompressor's errors.
type unpacker struct {
	io.Reader
	format string
}

func (u unpacker) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(u.format, err)
	}
	return n, err
}

func damaged(format string, err error) error {
	return fmt.Errorf("the %s data is cut short or damaged: %w", format, err)
}
