package sqlite

import (
	"context"

	"github.com/kernspan/kernspan/intercept/internal/input"
)

// Progress turns the rows that a reader has read into its file's progress.
type Progress struct {
	Total int64 // the rows that are expected

	ctx  context.Context
	file *input.File
	rows int64
}

// NewProgress returns the progress of reading f.
func NewProgress(ctx context.Context, f *input.File) *Progress { return &Progress{ctx: ctx, file: f} }

// Advance counts a row. It fails soon after the context is done.
func (p *Progress) Advance() error {
	if p.rows++; p.rows%4096 != 0 {
		return nil
	}
	p.file.SetDone(min(1, float64(p.rows)/float64(p.Total)))
	return context.Cause(p.ctx)
}
