package rocm

import (
	"math"
	"slices"
	"sync"
)

const pageBits = 6

// A placementPage has the GPUs of dispatches whose ids follow one another, each as one
// more than its index in placement.gpus.
type placementPage [1 << pageBits]uint8

// A placement knows which GPU ran each dispatch, since samples do not say. That takes
// under two bytes for each. It stays empty unless a reader calls [Process.ExpectSamples].
type placement struct {
	mu     sync.Mutex
	pages  map[int64]*placementPage // by the higher bits of the dispatch id
	gpus   []Agent
	lowest Agent
}

func (p *placement) add(dispatch int64, on Agent) {
	if p.pages == nil || !on.IsGPU() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.lowest.IsGPU() || on.Index < p.lowest.Index {
		p.lowest = on
	}
	if !slices.Contains(p.gpus, on) && len(p.gpus) < math.MaxUint8 { // no machine has more
		p.gpus = append(p.gpus, on)
	}
	page := p.pages[dispatch>>pageBits]
	if page == nil {
		page = new(placementPage)
		p.pages[dispatch>>pageBits] = page
	}
	page[placeInPage(dispatch)] = uint8(slices.Index(p.gpus, on) + 1)
}

// gpuOf returns the GPU of a dispatch, else the first that ran any, else none.
func (p *placement) gpuOf(dispatch int64) Agent {
	p.mu.Lock()
	defer p.mu.Unlock()
	page := p.pages[dispatch>>pageBits]
	if dispatch == 0 || page == nil || page[placeInPage(dispatch)] == 0 {
		return p.lowest
	}
	return p.gpus[page[placeInPage(dispatch)]-1]
}

func placeInPage(dispatch int64) int64 { return dispatch & (1<<pageBits - 1) }
