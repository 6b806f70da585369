package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/docket/engine/event"
	"example.com/docket/engine/gateway"
	"example.com/docket/policy"
	"example.com/docket/policy/sandbox"
)

// maxAddresses bounds the addresses that one attempt may ask for, allowed and refused each.
const maxAddresses = 1000

// connections are the addresses that an attempt has asked the proxy for.
type connections struct {
	mu               sync.Mutex
	allowed, refused [][2]string
}

// noteConnection records an address the first time that it is asked for.
func (r *session) noteConnection(x *execution, host, port string, allowed bool) error {
	const longestHost = 255
	c, address := &x.connections, [2]string{host[:min(len(host), longestHost)], port[:min(len(port), len("65535")+1)]}
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := &c.refused
	if allowed {
		seen = &c.allowed
	}
	switch {
	case slices.Contains(*seen, address), !allowed && len(*seen) == maxAddresses:
		return nil
	case len(*seen) == maxAddresses:
		return fmt.Errorf("an attempt may connect to at most %d addresses", maxAddresses)
	}
	err := r.ask(recording(&event.ConnectionRequested{Attempt: x.attempt.Attempt, Host: address[0], Port: address[1], Allowed: allowed}))
	if err == nil {
		*seen = append(*seen, address)
	}
	return err
}

// hint names the addresses that were refused, if any were.
func (c *connections) hint() string {
	const most = 3
	c.mu.Lock()
	defer c.mu.Unlock()
	var entries []string
	for _, address := range c.refused[:min(len(c.refused), most)] {
		entries = append(entries, policy.HostEntry(address[0], address[1]))
	}
	if entries == nil {
		return ""
	}
	return "it was refused a connection: if it should have it, add " + strings.Trim(policy.Entry(entries), "[]") + " to `network`"
}

// runInBox runs a command of the attempt. If its step lists hosts, the command has
// a proxy that leads to those.
func (r *session) runInBox(ctx context.Context, x *execution, command sandbox.Command) (sandbox.Exit, error) {
	if !kindOf(x.step).proxied {
		return x.box.Run(ctx, command)
	}
	listener, err := x.box.Listen()
	if err != nil {
		return sandbox.Exit{}, err
	}
	proxy := gateway.NewServer()
	proxy.Admit = gateway.AdmitListed(x.step.Network, func(host, port string, allowed bool) error { return r.noteConnection(x, host, port, allowed) })
	proxy.Serve(listener)
	command.Env = slices.Concat(command.Env, gateway.ProxyEnvironment(listener.Addr().String(), x.step.Network))
	exit, err := x.box.Run(ctx, command)
	return exit, errors.Join(err, proxy.Close())
}
