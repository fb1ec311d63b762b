package job

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/kernspan/kernspan/pipeline"
)

func TestHeapPastItsLimitCancels(t *testing.T) {
	held := make([]byte, 2<<20)
	runtime.GC()
	ctx, stop := watchHeap(t.Context(), 1<<20)
	defer stop()
	<-ctx.Done()
	if limit, ok := errors.AsType[*pipeline.LimitError](context.Cause(ctx)); !ok || limit.Limit != "1 MiB" {
		t.Errorf("got %v, want the limit", context.Cause(ctx))
	}
	runtime.KeepAlive(held)
}

func TestAPassLeavesRoomForWhatIsHeld(t *testing.T) {
	for heldMiB, wantMiB := range map[int64]int64{0: 160, 16: 160, 100: 76, 300: 40} {
		if got := leftForEvents(DefaultMemory, heldMiB<<20); got != wantMiB<<20 {
			t.Errorf("with %d MiB held, events get %d bytes, want %d MiB", heldMiB, got, wantMiB)
		}
	}
}
