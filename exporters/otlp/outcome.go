package otlp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An outcome is the result of one attempt to send a request.
type outcome struct {
	err   error
	retry bool
	after time.Duration // how long the endpoint asked us to wait

	tooLarge bool // a part of the request may be taken

	// A partial success has no err.
	rejected int64
	remark   string
}

// classify applies the OTLP specification's rules on what to retry.
func classify(err error) outcome {
	if err == nil {
		return outcome{}
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// After a redirect, the address is a page's, and its query may hold a token.
		failure.URL, _, _ = strings.Cut(failure.URL, "?")
		switch cause := failure.Err; {
		case errors.Is(cause, errTooLarge):
			return outcome{err: cause, tooLarge: true}
		case errors.Is(cause, errNoOTLP), errors.Is(cause, errRedirected):
			return outcome{err: cause}
		}
	}
	if overOwnLimit(err) {
		return outcome{err: fmt.Errorf("%w: kernspan sends at most 1 MiB", errTooLarge), tooLarge: true}
	}
	if rejected, ok := rejectedItems(err); ok {
		return outcome{rejected: rejected, remark: err.Error()}
	}
	if after, ok := httpRetryAfter(err); ok {
		return outcome{err: err, retry: true, after: after}
	}
	if s, ok := status.FromError(err); ok {
		return classifyGRPC(err, s)
	}
	return outcome{err: err, retry: errors.Is(err, context.DeadlineExceeded) || connectionFailed(err)}
}

var retryable = []codes.Code{
	codes.Canceled, codes.DeadlineExceeded, codes.Aborted, codes.OutOfRange, codes.Unavailable, codes.DataLoss,
}

func classifyGRPC(err error, s *status.Status) outcome {
	o := outcome{err: err, retry: slices.Contains(retryable, s.Code())}
	for _, detail := range s.Details() {
		info, ok := detail.(*errdetails.RetryInfo)
		if !ok {
			continue
		}
		o.after = info.GetRetryDelay().AsDuration()
		// ResourceExhausted is retried only if the endpoint says when.
		if s.Code() == codes.ResourceExhausted {
			o.retry = true
		}
	}
	if grpcTooLarge(s, o.retry) {
		return outcome{err: fmt.Errorf("%w: %w", errTooLarge, err), tooLarge: true}
	}
	return o
}

var (
	saysTooLarge    = regexp.MustCompile(`(?i)too large|larger than max`).MatchString
	saysRateLimited = regexp.MustCompile(`(?i)rate.?limit|quota`).MatchString
)

// grpcTooLarge reports whether s is gRPC's equivalent of the status 413.
func grpcTooLarge(s *status.Status, retry bool) bool {
	switch s.Code() {
	case codes.ResourceExhausted: // Tempo gives this code for its rate limit too
		return !retry && !saysRateLimited(s.Message())
	case codes.OutOfRange, codes.Unknown: // some servers' choice, and a proxy's 413
		return saysTooLarge(s.Message())
	default:
		return false
	}
}

// connectionFailed reports whether an HTTP request got no answer, for a reason other
// than TLS. The client misses some such failures, as when the peer closes during a write.
func connectionFailed(err error) bool {
	_, unanswered := errors.AsType[*url.Error](err)
	return unanswered && !tlsFailed(err)
}

func tlsFailed(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return true
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return true
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" // the peer sent a TLS alert
}
