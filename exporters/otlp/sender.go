package otlp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	inFlight       = 4
	defaultTimeout = 30 * time.Second
	firstBackoff   = 100 * time.Millisecond
	maxBackoff     = 5 * time.Second
)

// Delivery says where and how a [Sender] sends. What it leaves open is taken from
// the standard OTEL_EXPORTER_OTLP_* variables, as are headers, TLS and compression.
type Delivery struct {
	// Endpoint is a base URL such as http://localhost:4318. Over HTTP its path gains
	// /v1/traces, unless it ends in that.
	Endpoint string

	// Protocol is "http/protobuf", "http/json" or "grpc". If the environment names
	// none either, it is gRPC for port 4317 or a unix:// socket, and otherwise
	// protobuf over HTTP.
	Protocol string

	// SpanExporter, if set, gets the spans in place of an endpoint, one call at a
	// time. Its errors are final, and the caller shuts it down.
	SpanExporter sdktrace.SpanExporter

	// Timeout is how long a request is retried. The default is 30 seconds.
	Timeout time.Duration

	// BytesPerSecond, if set, limits the rate, counted before compression.
	BytesPerSecond int64

	// SpoolBytes, if set, suits a live trace: the exporter never waits. Requests
	// queue in a temporary file of up to this size and are retried until Close,
	// from which Timeout then counts. What does not fit is lost, as is what would
	// take Undelivered past that size.
	SpoolBytes int64

	// Undelivered gets the spans that could not be sent, as a [File] writes them.
	// If it is nil they are lost, and counted so.
	Undelivered io.Writer
}

// A Report accounts for every span that a [Sender] was given.
type Report struct {
	Delivered int64
	Rejected  int64 // by an endpoint that took the rest of their request
	Saved     int64 // to Delivery.Undelivered
	Lost      int64 // neither sent nor saved

	// Endpoint says where they went. Cause is the first failure, and Remark the
	// first message that came with a success. None holds a header's value.
	Endpoint, Cause, Remark string
}

// A Sender delivers spans, a few requests at a time. It makes its exporter wait
// rather than drop anything, and an endpoint's failure is never an error of the
// exporter's: it shows in the [Report]. It is a [Destination].
type Sender struct {
	ctx      context.Context // an export's own ends while its last requests are under way
	cancel   context.CancelCauseFunc
	delivery Delivery
	client   *client
	slots    chan []byte // a buffer for each request that may yet be in flight
	sending  sync.WaitGroup
	stopping sync.Once

	mu          sync.Mutex
	report      Report
	undelivered *File
	savedBytes  int64
	saveErr     error
	spool       spool
	nextSend    time.Time // by the rate, and by what the endpoint asked for
	lastSuccess time.Time
	deadUntil   time.Time
	deadOf      error
}

// NewSender checks the settings. It does not reach for the endpoint yet. Cancelling
// ctx ends the requests under way, so it must last until [Sender.Close].
func NewSender(ctx context.Context, d Delivery) (*Sender, error) {
	d.Timeout = cmp.Or(d.Timeout, defaultTimeout)
	client, err := newClient(ctx, &d)
	if err != nil {
		return nil, err
	}
	s := &Sender{delivery: d, client: client, slots: make(chan []byte, client.inFlight), report: Report{Endpoint: client.endpoint}}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.spool.limit = d.SpoolBytes
	for range client.inFlight {
		s.slots <- nil
	}
	if d.Undelivered != nil {
		s.undelivered = NewFile(d.Undelivered)
	}
	return s, nil
}

// Close waits for the requests under way. It fails only if spans could not be saved.
func (s *Sender) Close() (Report, error) {
	if timeout := s.delivery.Timeout; s.spool.limit > 0 {
		defer time.AfterFunc(timeout, func() { s.cancel(fmt.Errorf("not delivered within %v of the end", timeout)) }).Stop()
	}
	s.sending.Wait()
	s.stopping.Do(func() {
		s.cancel(nil)
		s.client.stop()
		s.spool.close()
	})
	return s.report, s.saveErr
}

func (s *Sender) requestBytes() int {
	if rate := s.delivery.BytesPerSecond; rate > 0 { // so that no second sees a burst
		return int(min(rate/4+1, maxRequestBytes))
	}
	return maxRequestBytes
}

func (s *Sender) take(ctx context.Context, r *request) error {
	if s.spool.limit > 0 {
		s.takeNow(r)
		return nil
	}
	var message []byte
	select {
	case message = <-s.slots:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	message, count := r.appendTo(message[:0]), r.count
	s.sending.Go(func() {
		s.account(message, count, s.deliver(s.ctx, message))
		s.slots <- message
	})
	return nil
}

// takeNow sends r if a slot is free, and otherwise spools it.
func (s *Sender) takeNow(r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.slots) == 0 {
		if err := s.spool.push(r.appendTo(nil), r.count); err != nil {
			s.report.Lost, s.report.Cause = s.report.Lost+r.count, cmp.Or(s.report.Cause, err.Error())
		}
		return
	}
	message, count := r.appendTo((<-s.slots)[:0]), r.count
	s.sending.Go(func() {
		for count > 0 {
			s.account(message, count, s.deliver(s.ctx, message))
			message, count = s.unspool(message)
		}
	})
}

// unspool returns the next request for a slot, or else frees the slot.
func (s *Sender) unspool(buf []byte) (message []byte, count int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	message, count, err := s.spool.pop(buf)
	for ; err != nil; message, count, err = s.spool.pop(buf) {
		s.report.Lost, s.report.Cause = s.report.Lost+count, cmp.Or(s.report.Cause, err.Error())
	}
	if count == 0 {
		s.slots <- message
	}
	return message, count
}

// deliver sends one request until it is answered for good or its time is up.
func (s *Sender) deliver(ctx context.Context, message []byte) outcome {
	s.mu.Lock()
	dead, cause := time.Now().Before(s.deadUntil), s.deadOf
	s.mu.Unlock()
	if dead {
		return outcome{err: cause}
	}
	if err := sleep(ctx, s.turn(len(message))); err != nil {
		return outcome{err: err}
	}

	began, patience := time.Now(), s.delivery.Timeout
	if s.spool.limit > 0 {
		patience = math.MaxInt64 / 2
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	deadline, _ := ctx.Deadline()
	var last outcome
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		o := s.client.upload(ctx, message)
		if o.err == nil || !o.retry && ctx.Err() == nil {
			return o
		}
		if last.err == nil || ctx.Err() == nil { // an attempt that we cut short explains less
			last = o
		}
		s.pause(o.after)
		wait := max(o.after, backoff/2+rand.N(backoff), s.turn(len(message)))
		if o.after > time.Until(deadline) || sleep(ctx, wait) != nil {
			err := fmt.Errorf("not delivered within %v: %w", s.delivery.Timeout, last.err)
			if s.ctx.Err() != nil {
				err = last.err
			}
			s.giveUp(began, o.after, err)
			return outcome{err: err}
		}
	}
}

// turn books the sending of n bytes, and returns how long that has to wait.
func (s *Sender) turn(n int) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := min(max(time.Until(s.nextSend), 0), s.delivery.Timeout)
	if rate := s.delivery.BytesPerSecond; rate > 0 {
		wait = max(time.Until(s.nextSend), 0)
		s.nextSend = time.Now().Add(wait + time.Duration(float64(n)/float64(rate)*float64(time.Second)))
	}
	return wait
}

// pause holds back new requests too while the endpoint has asked for quiet.
func (s *Sender) pause(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if until := time.Now().Add(d); d <= s.delivery.Timeout && until.After(s.nextSend) {
		s.nextSend = until
	}
}

// giveUp takes the endpoint for dead if nothing got through since began. For a
// while requests are then saved at once, rather than each waiting out its time.
func (s *Sender) giveUp(began time.Time, asked time.Duration, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastSuccess.Before(began) || asked > s.delivery.Timeout {
		s.deadUntil, s.deadOf = time.Now().Add(max(s.delivery.Timeout, defaultTimeout, asked)), cause
	}
}

func (s *Sender) account(message []byte, count int64, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.report
	if o.err == nil {
		rejected := min(max(o.rejected, 0), count)
		r.Delivered, r.Rejected, s.lastSuccess = r.Delivered+count-rejected, r.Rejected+rejected, time.Now()
		r.Remark = cmp.Or(r.Remark, s.client.redact(o.remark))
		return
	}
	r.Cause = cmp.Or(r.Cause, s.client.redact(o.err.Error()))
	s.savedBytes += int64(len(message))
	if s.undelivered != nil && s.saveErr == nil && (s.spool.limit == 0 || s.savedBytes <= s.spool.limit+inFlight*maxRequestBytes) {
		if s.saveErr = s.undelivered.write(message); s.saveErr == nil {
			r.Saved += count
			return
		}
	}
	r.Lost += count
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
