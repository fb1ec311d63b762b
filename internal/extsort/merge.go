package extsort

import (
	"context"
	"slices"
	"sync"
)

// Sort sorts items by merging the ascending stretches that they already have.
// Profilers write each thread and stream in order, so these are long and few. The
// result lies in one of the two arrays, and the other is returned as unused.
func Sort(items, scratch []Item) (sorted, unused []Item) {
	bounds := []int{0} // of the stretches
	for i := 1; i < len(items); i++ {
		if items[i].less(items[i-1]) {
			bounds = append(bounds, i)
		}
	}
	if len(bounds) == 1 {
		return items, scratch
	}
	bounds = append(bounds, len(items))
	scratch = resize(scratch, len(items))
	for len(bounds) > 2 {
		merged := bounds[:1]
		for i := 0; i+1 < len(bounds); i += 2 {
			start, middle := bounds[i], bounds[i+1]
			end := bounds[min(i+2, len(bounds)-1)]
			MergeTwo(scratch[start:end], items[start:middle], items[middle:end])
			merged = append(merged, end)
		}
		bounds = merged
		items, scratch = scratch, items
	}
	return items, scratch
}

// resize returns a slice of n elements, in the array of s if that is large enough.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// MergeTwo fills dst with the items of a and b, which are both sorted.
func MergeTwo(dst, a, b []Item) {
	for len(a) > 0 && len(b) > 0 {
		if b[0].less(a[0]) {
			dst[0] = b[0]
			b = b[1:]
		} else {
			dst[0] = a[0]
			a = a[1:]
		}
		dst = dst[1:]
	}
	n := copy(dst, a)
	copy(dst[n:], b)
}

// A Cursor is a sorted sequence of items.
type Cursor struct {
	items []Item
	run   run    // where more items come from
	block *block // if set, each block of the run is decoded into it

	sorted sync.Once
}

// Merge calls yield for the items of all cursors, in order.
func Merge(ctx context.Context, cursors []*Cursor, yield func(Item) error) error {
	var heap []*Cursor // by their first items
	for _, c := range cursors {
		c.sort()
		if err := c.refill(ctx); err != nil {
			return err
		}
		if len(c.items) > 0 {
			heap = append(heap, c)
		}
	}
	for i := len(heap) / 2; i >= 0; i-- {
		siftDown(heap, i)
	}
	for len(heap) > 0 {
		c := heap[0]
		if err := yield(c.items[0]); err != nil {
			return err
		}
		c.items = c.items[1:]
		if len(c.items) == 0 {
			if err := c.refill(ctx); err != nil {
				return err
			}
			if len(c.items) == 0 {
				last := len(heap) - 1
				heap[0] = heap[last]
				heap = heap[:last]
			}
		}
		siftDown(heap, 0)
	}
	return nil
}

func siftDown(heap []*Cursor, i int) {
	for child := 2*i + 1; child < len(heap); child = 2*i + 1 {
		if child+1 < len(heap) && heap[child+1].items[0].less(heap[child].items[0]) {
			child++
		}
		if !heap[child].items[0].less(heap[i].items[0]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
		i = child
	}
}
