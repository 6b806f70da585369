package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/docket/engine/agent"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Watchdog is an organisation's own OpenAI-compatible proxy, through which every
// live call must go. Errors never show its address, which may be private.
type Watchdog struct {
	URL string
	// APIURL defaults to the part of URL before /proxy/v1.
	APIURL                                string
	ProxyToken, APIToken, UpstreamProfile string
	// Verify asks Watchdog after each call whether it saw the same tokens.
	Verify bool
}

// CheckURL accepts an address that a key may be sent to.
func CheckURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || strings.ContainsAny(address, " \t\r\n"):
		return errors.New("it is not a URL")
	case u.User != nil || strings.ContainsAny(address, "?#"):
		return errors.New("it may hold no user, query or fragment")
	case u.Scheme != "https" && (u.Scheme != "http" || !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname())):
		return errors.New("it must be https, or http on loopback")
	}
	return nil
}

// Check returns what is wrong with the settings.
func (w *Watchdog) Check() (err error) {
	if urlErr := cmp.Or(CheckURL(w.URL), CheckURL(w.apiURL())); urlErr != nil {
		err = fmt.Errorf("the address of Watchdog is refused: %w", urlErr)
	}
	const plain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"
	if len(w.UpstreamProfile) > 128 || strings.Trim(w.UpstreamProfile, plain) != "" {
		err = errors.Join(err, errors.New("an upstream profile is at most 128 letters, digits, dots, dashes and underscores"))
	}
	return err
}

func (w *Watchdog) apiURL() string {
	before, _, _ := strings.Cut(w.URL, "/proxy/v1")
	return strings.TrimRight(cmp.Or(w.APIURL, before), "/")
}

// Transport adds Watchdog's headers to requests that are already addressed to it.
func (w *Watchdog) Transport(correlation string, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		for name, value := range map[string]string{
			"X-Watchdog-Proxy-Token": w.ProxyToken, "X-Watchdog-Upstream-Profile": w.UpstreamProfile,
			"X-Observe-Correlation-Id": correlation, "X-Observe-Session-Id": correlation,
		} {
			if req.Header.Del(name); value != "" {
				req.Header.Set(name, value)
			}
		}
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, errors.New("no answer from Watchdog")
		}
		return resp, nil
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// ErrUnverified reports a call of which Watchdog has no matching record.
var ErrUnverified = errors.New("watchdog_telemetry_unverified")

type watchdogRow struct {
	Correlation string `json:"correlation_id"`
	Request     string `json:"request_id"`
	Input       int64  `json:"input_tokens"`
	Output      int64  `json:"output_tokens"`
	Total       int64  `json:"total_tokens"`
}

// Confirm checks that Watchdog is well and has recorded the answer, if Verify is set.
func (w *Watchdog) Confirm(ctx context.Context, transport http.RoundTripper, correlation string, a Answer) error {
	if !w.Verify || a.Status != http.StatusOK || a.Fault != "" {
		return nil
	}
	var health struct {
		Status string `json:"status"`
	}
	var config jsontext.Value
	var rows []watchdogRow
	err := errors.Join(
		w.get(ctx, transport, "/healthz", &health),
		w.get(ctx, transport, "/api/proxy-config", &config),
		w.get(ctx, transport, "/api/requests?"+url.Values{"correlation_id": {correlation}, "page_size": {"20"}}.Encode(), &rows),
	)
	switch {
	case err != nil:
	case health.Status != "ok" || config.Kind() != '{':
		err = errors.New("it does not report itself well")
	case !slices.ContainsFunc(rows, func(row watchdogRow) bool {
		// The request's id is the one that the provider put in the reply.
		return row.Correlation == correlation && row.Request != "" && strings.Contains(string(a.Body), `"`+row.Request+`"`) &&
			(agent.Usage{Input: row.Input, Output: row.Output}) == a.Usage && row.Total == a.Usage.Total()
	}):
		err = errors.New("it has no record of this call with these tokens")
	default:
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnverified, err)
}

func (w *Watchdog) get(ctx context.Context, transport http.RoundTripper, path string, data any) error {
	name, _, _ := strings.Cut(path, "?")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, w.apiURL()+path, nil)
	var resp *http.Response
	if err == nil {
		req.Header.Set("X-Watchdog-Token", w.APIToken)
		resp, err = transport.RoundTrip(req)
	}
	if err != nil {
		return fmt.Errorf("no answer to %s", name)
	}
	defer resp.Body.Close()
	body := struct {
		OK   bool `json:"ok"`
		Data any  `json:"data"`
	}{Data: data}
	if err := json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), &body); err != nil || !body.OK || resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered HTTP %d without ok", name, resp.StatusCode)
	}
	return nil
}
