package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"syscall"
	"time"

	"example.com/docket/policy"
)

// dial connects to a host that Admit allows.
func (s *Server) dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	switch {
	case err != nil:
	case s.Admit == nil:
		err = errors.New("this step has no network")
	default:
		err = s.Admit(host, port)
	}
	if err != nil {
		return nil, Refusal{err}
	}
	dialer := net.Dialer{Timeout: 30 * time.Second}
	// Whoever controls a name's DNS must not be able to point it at this machine.
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			to, err := netip.ParseAddrPort(resolved)
			if ip := to.Addr().Unmap(); err != nil || ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsUnspecified() {
				return Refusal{fmt.Errorf("%s leads to the local address %s, which must be listed as such", host, resolved)}
			}
			return nil
		}
	}
	return dialer.DialContext(ctx, "tcp", address)
}

func refuseConnection(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if refusal, ok := errors.AsType[Refusal](err); ok {
		status, err = http.StatusForbidden, refusal
	}
	http.Error(w, "docket: "+err.Error(), status)
}

// tunnel answers CONNECT. What passes through is not seen.
func (s *Server) tunnel(w http.ResponseWriter, r *http.Request) {
	far, err := s.dial(r.Context(), "tcp", r.Host)
	if err != nil {
		refuseConnection(w, r, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	defer context.AfterFunc(s.ctx, func() { _, _ = near.Close(), far.Close() })()
	if _, err := io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, buffered)
		if tcp, ok := far.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	}()
	_, _ = io.Copy(near, far)
}

// relay passes on a plain HTTP request.
func (s *Server) relay(w http.ResponseWriter, r *http.Request) {
	proxy := httputil.ReverseProxy{
		// A connection for each request, so that each is admitted.
		Transport:     &http.Transport{DialContext: s.dial, DisableKeepAlives: true, DisableCompression: true},
		Rewrite:       func(p *httputil.ProxyRequest) { p.Out.Host = cmp.Or(p.In.URL.Host, p.In.Host) },
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), ErrorHandler: refuseConnection,
	}
	proxy.ServeHTTP(w, r)
}

// ProxyEnvironment returns the variables that send programs to the proxy at
// address. Loopback stays the sandbox's own, unless hosts names it.
func ProxyEnvironment(address string, hosts []string) []string {
	direct := "localhost,127.0.0.1,::1"
	if policy.ListsLoopback(hosts) {
		direct = address
	}
	env := []string{"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1"}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+address)
	}
	return env
}

// AdmitListed returns a [Server.Admit] for a network list. note is told first.
func AdmitListed(hosts []string, note func(host, port string, allowed bool) error) func(host, port string) error {
	return func(host, port string) error {
		refusal := policy.AllowHost(hosts, host, port)
		if err := note(host, port, refusal == nil); err != nil || refusal == nil {
			return err
		}
		return refusal
	}
}
