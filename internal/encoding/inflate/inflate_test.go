package inflate

import (
	"bytes"
	"compress/zlib"
	"io"
	"math/rand/v2"
	"testing"
)

func pack(tb testing.TB, data []byte, level int) []byte {
	tb.Helper()
	var packed bytes.Buffer
	w, err := zlib.NewWriterLevel(&packed, level)
	if err != nil {
		tb.Fatal(err)
	}
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		tb.Fatal(err)
	}
	return packed.Bytes()
}

// sample returns bytes with matches of every length and distance. Some bytes are rare, and so get long codes.
func sample(seed uint64, size int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	var data []byte
	for len(data) < size {
		data = append(data, byte(random.ExpFloat64()*16))
		if random.IntN(8) == 0 {
			distance := 1 + random.IntN(min(len(data), 1<<random.IntN(16)))
			for range random.IntN(1 << random.IntN(10)) {
				data = append(data, data[len(data)-distance])
			}
		}
	}
	return data[:size]
}

func TestEveryLevelUnpacks(t *testing.T) {
	inputs := [][]byte{nil, sample(1, 7), sample(2, 100), sample(3, 300_000), bytes.Repeat([]byte{0xff}, 100_001)}
	var d Decoder
	for level := zlib.HuffmanOnly; level <= zlib.BestCompression; level++ {
		for _, want := range inputs {
			packed := pack(t, want, level)
			out := make([]byte, len(want)+Slack)
			if size, ok := d.Zlib(out, packed); !ok || !bytes.Equal(out[:size], want) {
				t.Errorf("level %d, %d bytes: got %d bytes, %v", level, len(want), size, ok)
			}
			if _, ok := d.Zlib(out[1:], packed); ok {
				t.Errorf("level %d, %d bytes: it needs no slack", level, len(want))
			}
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	want := sample(4, 2000)
	packed := pack(t, want, zlib.DefaultCompression)
	out := make([]byte, 4000)
	var d Decoder
	for i := range packed {
		if _, ok := d.Zlib(out, packed[:i]); ok {
			t.Errorf("it unpacks the first %d of %d bytes", i, len(packed))
		}
		packed[i] ^= 1
		if size, ok := d.Zlib(out, packed); ok && !bytes.Equal(out[:size], want) {
			t.Errorf("it misses a change in byte %d", i)
		}
		packed[i] ^= 1
	}
}

// FuzzZlib holds the decoder to the standard library's, on every stream that the latter can read.
func FuzzZlib(f *testing.F) {
	for _, level := range []int{zlib.NoCompression, zlib.HuffmanOnly, zlib.DefaultCompression} {
		f.Add(pack(f, sample(5, 30), level))
		f.Add(pack(f, sample(6, 3000), level))
	}
	const limit = 1 << 16
	out := make([]byte, limit+Slack)
	var d Decoder
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, packed := range [][]byte{input, pack(t, input, zlib.BestSpeed)} {
			size, ok := d.Zlib(out, packed)
			r, err := zlib.NewReader(bytes.NewReader(packed))
			if err != nil || packed[1]&0x20 != 0 { // it takes the empty dictionary
				continue
			}
			want, err := io.ReadAll(io.LimitReader(r, limit+1))
			if err == nil && len(want) <= limit && (!ok || !bytes.Equal(out[:size], want)) {
				t.Errorf("got %d bytes, %v; want %d bytes", size, ok, len(want))
			}
		}
	})
}
