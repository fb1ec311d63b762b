package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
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

// Unpacked returns a file's name less the extension of its compression.
func Unpacked(name string) string {
	name = strings.TrimSuffix(name, ".gz")
	return strings.TrimSuffix(name, ".zst")
}

// ErrDamaged ends the content of a compressed file that is cut short or corrupt,
// after all of it that could be unpacked.
var ErrDamaged = errors.New("data is cut short or damaged")

// maxZstdWindow is what zstd's own tool accepts without a flag.
const maxZstdWindow = 128 << 20

// ErrWindow refuses a zstd file that would take too much memory to unpack.
var ErrWindow = fmt.Errorf(
	"the zstd window is larger than the limit of %d MiB; unpack the file with `zstd -d --long=31`", maxZstdWindow>>20)

// Packed data may unpack to freeBytes, and MaxRatio times its size beyond that.
// Traces shrink 10 to 100 times; gzip can reach 1,032, and zstd 32,000.
const (
	freeBytes = 128 << 20
	MaxRatio  = 400
)

var errBomb = fmt.Errorf(
	"the data unpacks to more than the limit of %d times its size; if the file is sound, unpack it first", MaxRatio)

// TooDense reports whether packed bytes have unpacked to more than any trace's do.
func TooDense(packed, unpacked int64) bool { return (unpacked-freeBytes)/MaxRatio > packed }

// decode returns raw's content, unpacked and in UTF-8. It closes raw when the content
// is closed, or if it fails. With headOnly it does not read ahead.
func (f *File) decode(ctx context.Context, raw counter, headOnly bool) (io.ReadCloser, error) {
	var r io.ReadCloser = readCloser{Reader: raw, close: raw.file.Close}
	if f.IsPipe() {
		r = readAhead(ctx, r) // a read of a silent pipe must not outlast ctx
	}
	from := &source{Reader: r}
	packedBytes := 64 << 10
	if headOnly {
		packedBytes = 4 << 10
	}
	packed := bufio.NewReaderSize(from, packedBytes)
	unpacked, format, err := decompressor(packed)
	if err != nil {
		return nil, errors.Join(damaged(format, err), r.Close())
	}
	var content io.ReadCloser = readCloser{Reader: packed, close: r.Close}
	if unpacked != nil {
		f.compressed = true
		checked := &unpacker{Reader: unpacked, format: format, from: from}
		content = readCloser{Reader: checked, close: r.Close}
		if !headOnly {
			content = readAhead(ctx, content)
		}
	}
	return readCloser{Reader: withoutBOM(content), close: content.Close}, nil
}

// decompressor returns a reader that unpacks the data, and the name of its compression.
// The reader is nil if the data is plain.
func decompressor(packed *bufio.Reader) (io.Reader, string, error) {
	magic, _ := packed.Peek(len(zstdMagic)) // an error recurs on the first read
	switch {
	case bytes.HasPrefix(magic, gzipMagic):
		z, err := gzip.NewReader(packed)
		return z, "gzip", err
	case bytes.HasPrefix(magic, zstdMagic):
		z, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		return zstdReader{Decoder: z}, "zstd", err
	}
	return nil, "", nil
}

// withoutBOM removes a byte order mark, and turns the UTF-16 that one may announce into UTF-8.
func withoutBOM(content io.Reader) io.Reader {
	text := bufio.NewReader(content)
	if first, _ := text.Peek(1); len(first) == 0 || first[0] < utf8.RuneSelf {
		return text // there is no mark, and the transformer would copy every byte twice
	}
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}

// A counter reads a file, noting the progress, until ctx is done.
type counter struct {
	ctx  context.Context
	file io.ReadCloser
	done *atomic.Int64
}

func (c counter) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	n, err := c.file.Read(p)
	c.done.Add(int64(n))
	return n, withoutPath(err)
}

// A source counts the packed bytes. It also remembers a failed read, so that the
// failure is not reported as damage in the data.
type source struct {
	io.Reader
	bytes int64
	err   error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.bytes += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// An unpacker names the compression in a decompressor's errors, and stops a bomb.
type unpacker struct {
	io.Reader
	format string
	from   *source
	bytes  int64
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	u.bytes += int64(n)
	if TooDense(u.from.bytes, u.bytes) {
		return n, errBomb
	}
	if errors.Is(err, zstd.ErrWindowSizeExceeded) && u.bytes == 0 { // later on it may be damage
		return n, ErrWindow
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(u.from.err, damaged(u.format, err))
	}
	return n, err
}

// A zstdReader keeps the last block of a frame whose checksum is wrong. The decoder reports
// the mismatch both before and after that block; only the second report is passed on.
type zstdReader struct{ *zstd.Decoder }

func (z zstdReader) Read(p []byte) (int, error) {
	n, err := z.Decoder.Read(p)
	if errors.Is(err, zstd.ErrCRCMismatch) && n == 0 {
		n, err = z.Decoder.Read(p)
	}
	if errors.Is(err, zstd.ErrCRCMismatch) && n > 0 {
		err = nil
	}
	return n, err
}

func damaged(format string, err error) error {
	return fmt.Errorf("the %s %w: %w", format, ErrDamaged, err)
}
