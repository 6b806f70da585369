package agent

import (
	"net/http"
	"testing"
	"time"
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   Class
	}{
		{429, `{"error":{"code":"rate_limit_exceeded"}}`, RateLimited},
		{429, `{"error":{"code":"insufficient_quota"}}`, OutOfQuota},
		{429, `{"error":{"code":"project_spend_limit_exceeded"}}`, OutOfQuota},
		{429, `{"error":{"code":"credit_balance_exhausted"}}`, Unpaid},
		{429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, OutOfQuota},
		{400, `{"error":{"message":"You have reached your specified API usage limits"}}`, OutOfQuota},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, Unpaid},
		{529, `{"error":{"type":"overloaded_error"}}`, Unavailable},
		{200, `{"type":"error","error":{"type":"overloaded_error"}}`, Unavailable},
		{429, `[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}}]`, RateLimited},
		{429, `{"error":{"status":"RESOURCE_EXHAUSTED","details":[{"violations":[{"quotaId":"RequestsPerDay"}]}]}}`, OutOfQuota},
		{400, `{"error":{"status":"INVALID_ARGUMENT","details":[{"reason":"API_KEY_INVALID"}]}}`, Unauthenticated},
		{400, `{"error":{"status":"FAILED_PRECONDITION"}}`, Unpaid},
		{200, `{"error":{"code":503,"status":"UNAVAILABLE"}}`, Unavailable},
		{502, `<html>Bad Gateway</html>`, Unavailable},
		{403, ``, Unauthenticated},
		{400, `{"error":{"message":"the prompt mentions rate_limit_exceeded"}}`, BadRequest},
		{404, `{"error":{"code":"model_not_found"}}`, BadRequest},
	} {
		if got := Classify(c.status, nil, []byte(c.body)); got.Class != c.want {
			t.Errorf("%d %s: %s, want %s", c.status, c.body, got.Class, c.want)
		}
	}
	if got := Classify(429, http.Header{"Retry-After": {"7"}}, nil).RetryAfter; got != 7*time.Second {
		t.Errorf("Retry-After gave %s", got)
	}
	if got := Classify(429, nil, []byte(`{"error":{"details":[{},{"retryDelay":"41s"}]}}`)).RetryAfter; got != 41*time.Second {
		t.Errorf("RetryInfo gave %s", got)
	}
}
