package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Error is a provider's failure.
type Error struct {
	Class   Class
	Message string
	// RetryAfter is the wait that the provider asked for, or zero.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// Failure returns an Error of the class.
func Failure(class Class, format string, args ...any) *Error {
	return &Error{Class: class, Message: fmt.Sprintf(format, args...)}
}

// A Class groups failures by what can be done about them.
type Class string

// These are failures of an account or a service. Another provider may do better.
const (
	RateLimited     Class = "rate"
	OutOfQuota      Class = "quota"
	Unavailable     Class = "unavailable"
	Unauthenticated Class = "authentication"
	Unpaid          Class = "payment"
)

// These are failures of the request or of the model's answer.
const (
	BadRequest    Class = "request"
	InvalidReply  Class = "invalid_reply"
	MalformedCall Class = "malformed_call"
)

// vendorError has the fields that OpenAI, Anthropic and Gemini put under "error".
type vendorError struct {
	Message string         `json:"message"`
	Type    string         `json:"type"`
	Status  string         `json:"status"`
	Code    jsontext.Value `json:"code"`
	Details jsontext.Value `json:"details"`
}

// Classify reads a model API's error. The body decides before the status does,
// since one status has several meanings and a stream can fail after a 200.
func Classify(status int, header http.Header, body []byte) *Error {
	var wrapper struct {
		Error vendorError `json:"error"`
	}
	// Gemini's stream wraps an error in an array. A proxy's page is not JSON at all.
	_ = json.Unmarshal(bytes.Trim(body, "[] \r\n"), &wrapper)
	v := wrapper.Error
	if code, err := strconv.Atoi(string(v.Code)); err == nil && status == http.StatusOK {
		status = code
	}
	const maxQuoted = 500
	message := cmp.Or(v.Message, strings.TrimSpace(string(body[:min(len(body), maxQuoted)])), http.StatusText(status))
	if status != http.StatusOK {
		message = fmt.Sprintf("HTTP %d: %s", status, message)
	}
	return &Error{Class: v.class(status), Message: message, RetryAfter: v.retryAfter(header)}
}

func (v *vendorError) class(status int) Class {
	codes := strings.Join([]string{string(v.Code), v.Type, v.Status, string(v.Details)}, " ")
	has := func(text string, words ...string) bool {
		for _, word := range words {
			if strings.Contains(text, word) {
				return true
			}
		}
		return false
	}
	badRequest := status == http.StatusBadRequest
	switch {
	case status == http.StatusPaymentRequired, has(codes, "credit_balance_exhausted", "billing_error"),
		badRequest && (has(v.Message, "credit balance") || v.Status == "FAILED_PRECONDITION"):
		return Unpaid
	case has(codes, "insufficient_quota", "_spend_limit_", "organization_usage_limit_exceeded", "PerDay"),
		badRequest && has(v.Message, "specified API usage limits"):
		return OutOfQuota
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		has(codes, "API_KEY_INVALID", "authentication_error", "invalid_api_key"):
		return Unauthenticated
	case status == http.StatusTooManyRequests, has(codes, "rate_limit_", "slow_down", "RESOURCE_EXHAUSTED"):
		return RateLimited
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout,
		status == http.StatusOK && has(codes, "overloaded_error", "api_error", "server_error"):
		return Unavailable
	}
	return BadRequest
}

func (v *vendorError) retryAfter(header http.Header) time.Duration {
	stated := header.Get("Retry-After")
	if wait, err := time.ParseDuration(stated + "s"); err == nil {
		return max(wait, 0)
	}
	if when, err := http.ParseTime(stated); err == nil {
		return max(time.Until(when), 0)
	}
	var details []struct {
		RetryDelay string `json:"retryDelay"`
	}
	_ = json.Unmarshal(v.Details, &details) // only Gemini's are a list
	for _, detail := range details {
		if wait, err := time.ParseDuration(detail.RetryDelay); err == nil {
			return max(wait, 0)
		}
	}
	return 0
}
