package parquet

import (
	"github.com/klauspost/compress/zstd"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"
)

// maxCompressors bounds the pages that are compressed at once, and so the memory of their tables.
const maxCompressors = 4

// A codec compresses pages at zstd's fastest level. Unlike the library's at that level, it also
// compresses text in which nothing repeats, such as hexadecimal ids.
type codec struct {
	parquetzstd.Codec
	encoder *zstd.Encoder
}

func newCodec() *codec {
	encoder, _ := zstd.NewWriter(nil, // the options are valid
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderConcurrency(maxCompressors),
		zstd.WithWindowSize(1<<20),
		zstd.WithZeroFrames(true),  // an empty page must be a frame too
		zstd.WithEncoderCRC(false), // a page has its own
	)
	return &codec{encoder: encoder}
}

// Encode returns src compressed, in dst's memory if that is enough.
func (c *codec) Encode(dst, src []byte) ([]byte, error) {
	return c.encoder.EncodeAll(src, dst[:0]), nil
}
