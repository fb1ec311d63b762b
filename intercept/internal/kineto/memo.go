package kineto

import (
	"bytes"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/jsonscan"
)

const maxMemoBytes = 2 << 20

// A memo knows the stretches of arguments that it has seen. An operator's shapes
// and a kernel's launch settings are half of a file's bytes, and come again in
// every step, so it pays to look their text up whole rather than parse it.
type memo struct {
	packed map[string]memoEntry // by text
	bytes  int
}

type memoEntry struct{ firstKey, args string }

// A memoRun is a stretch being parsed for the first time.
type memoRun struct {
	firstKey, text []byte
	end            int64 // of text, in the file
	argsFrom       int
}

// recall adds the arguments from the cursor, which is at the value of key, to the
// end of the record, and passes over them. If they are new it starts a run.
func (m *memo) recall(run *memoRun, c *jsonscan.Cursor, key []byte, w *emit.Writer) bool {
	if run.text != nil {
		return false
	}
	text := bytes.TrimRight(c.Ahead('}'), " \t\r\n")
	if before, ok := bytes.CutSuffix(trimDigits(text), []byte(`, "Ev Idx": `)); ok {
		text = before
	}
	if known, ok := m.packed[string(text)]; ok && known.firstKey == string(key) {
		w.Args = append(w.Args, known.args...)
		c.Pass(len(text))
		return true
	}
	*run = memoRun{key, text, c.Offset() + int64(len(text)), len(w.Args)}
	return false
}

func trimDigits(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1]-'0' <= 9 {
		text = text[:len(text)-1]
	}
	return text
}

// learn follows each argument, and keeps a run that has reached its end exactly.
func (m *memo) learn(run *memoRun, c *jsonscan.Cursor, w *emit.Writer) {
	if len(run.text) == 0 || c.Offset() != run.end || c.Err() != nil {
		return
	}
	if m.packed == nil || m.bytes > maxMemoBytes {
		*m = memo{packed: map[string]memoEntry{}}
	}
	m.packed[string(run.text)] = memoEntry{string(run.firstKey), string(w.Args[run.argsFrom:])}
	m.bytes += 2*len(run.text) + 64
	*run = memoRun{}
}
