package otlp

import (
	"errors"
	"reflect"
	"strings"
	"time"
)

// rejectedItems reports whether err is a partial success, and how many spans or data points the
// endpoint rejected.
func rejectedItems(err error) (int64, bool) {
	return errorField(err, "RejectedItems")
}

// httpRetryAfter reports whether the HTTP client deems err worth retrying, and the wait
// that Retry-After asked for. The client deems so for the statuses 429, 502, 503 and
// 504, and for some connection failures.
func httpRetryAfter(err error) (time.Duration, bool) {
	throttle, ok := errorField(err, "throttle")
	return time.Duration(throttle), ok
}

// overOwnLimit reports whether a client did not send a request because it passes
// maxMessageBytes. The clients say so only in words.
func overOwnLimit(err error) bool {
	text := err.Error()
	return strings.HasPrefix(text, "request body too large") || strings.HasPrefix(text, "request message too large")
}

// errorField finds an integer field in err, or in an error that err wraps.
//
// OpenTelemetry's clients report partial successes and Retry-After only in types that
// they do not export, so this file reads those by reflection. Its tests fail if a field
// changes. In a build where one has, the request counts as failed and its spans are saved.
func errorField(err error, name string) (int64, bool) {
	if v := reflect.ValueOf(err); v.Kind() == reflect.Struct {
		if f := v.FieldByName(name); f.IsValid() && f.CanInt() {
			return f.Int(), true
		}
	}
	if inner := errors.Unwrap(err); inner != nil {
		return errorField(inner, name)
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			if n, ok := errorField(inner, name); ok {
				return n, true
			}
		}
	}
	return 0, false
}
