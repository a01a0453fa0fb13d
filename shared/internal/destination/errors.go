package destination

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/aws/smithy-go"

	"github.com/joinwatch/joinwatch/shared/internal/report"
)

// Error is a failure to send. Its text holds no secret, and it wraps nothing that might.
type Error struct {
	Reason string
	// Permanent is set when only a person can mend it.
	Permanent bool
	// RetryAfter is the wait that the service asked for, if it did.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Reason }

// post sends JSON, and returns an [*Error] unless the answer is a success.
func post[T any](ctx context.Context, client *http.Client, service, address string, body T) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return &Error{Reason: fmt.Sprintf("encode the message for %s: %v", service, err), Permanent: true}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(encoded))
	if err != nil {
		return &Error{Reason: "the address of " + service + " is not a URL", Permanent: true}
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return unreachable(service, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	// The status says enough if the body cannot be read.
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	failure := statusError(service, response.StatusCode)
	failure.RetryAfter = retryAfter(response.Header)
	if code := strings.TrimSpace(string(answer)); isCode(code) {
		failure.Reason += " " + code
	}
	return failure
}

// isCode tells an error code such as no_service from a page, which might repeat the request's secret.
func isCode(text string) bool {
	return text != "" && len(text) < 64 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz_") == ""
}

func statusError(service string, status int) *Error {
	passing := status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	return &Error{Reason: fmt.Sprintf("%s answered HTTP %d", service, status), Permanent: !passing}
}

// retryAfter reads both forms of the header: seconds, and a date on the server's own clock.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.Atoi(value); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, untilErr := http.ParseTime(value)
	now, nowErr := http.ParseTime(header.Get("Date"))
	if untilErr != nil || nowErr != nil {
		return 0
	}
	return until.Sub(now)
}

// unreachable leaves out the URL, which for a webhook is the secret.
func unreachable(service string, err error) *Error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return &Error{Reason: report.Line(report.Clip(fmt.Sprintf("no usable answer from %s: %v", service, err), 300))}
}

// awsError sorts the errors of SNS and Secrets Manager, which the SDK has already retried a little.
func awsError(doing string, err error) *Error {
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return unreachable("AWS to "+doing, err)
	}
	failure := &Error{Reason: report.Line(report.Clip(fmt.Sprintf("%s: %s: %s", doing, api.ErrorCode(), api.ErrorMessage()), 500))}
	switch strings.TrimSuffix(api.ErrorCode(), "Exception") {
	case "AccessDenied", "AuthorizationError", "DecryptionFailure", "InvalidParameter", "InvalidRequest", "KMSAccessDenied",
		"KMSDisabled", "KMSInvalidState", "KMSNotFound", "KMSOptInRequired", "NotFound", "ParameterValueInvalid",
		"ResourceNotFound", "Validation":
		failure.Permanent = true
	}
	return failure
}
