package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"example.com/docket/engine/agent"
	"example.com/docket/engine/agent/acp"
	"example.com/docket/engine/gateway"
	"example.com/docket/policy/sandbox"
)

// A Host is where an agent program runs. The process must have called [sandbox.Init].
type Host struct {
	Mechanism sandbox.Mechanism
	// Spec is its sandbox. Scratch must be the program's alone, and is removed after it.
	Spec sandbox.Spec
	// Env holds NAME=value entries, which it gets unless inherit_env is false.
	Env []string
	// Network lists the hosts that it may reach beside its provider's own.
	Network []string
	Witness Witness
}

// A Witness is told what a program does, and asked what it may do. It is called
// from several goroutines, and an error from Ask or Done ends the turn.
type Witness interface {
	// Launching comes first, before the program starts.
	Launching(Grant) error
	Attached(acp.Info) error
	// Ask returns "", or why the action is refused.
	Ask(Action) (refusal string, err error)
	// Done tells of an action that took place, with Ask's leave or without.
	Done(a Action, allowed bool, r agent.Result) error
	// Connecting tells of a connection through the proxy, and whether the lists allow it.
	Connecting(host, port string, allowed bool) error
	// Learn is given secrets, by name, before anything that could hold them.
	Learn(secrets map[string]string) error
}

// A Grant is what a program is given beyond its step's own rights.
type Grant struct {
	Argv []string
	// Holds names the credentials and variables that are inside its sandbox.
	Holds []string
	// Hosts may be reached, and what passes to them is not seen.
	Hosts []string
	// Recorded says that its model calls pass through the gateway.
	Recorded bool
	// Capability is the SHA-256 of the secret by which it reaches Docket's tools, if it has any.
	Capability string
}

// A program is an agent in a sandbox, and the gateway that is its way out.
type program struct {
	session *acp.Agent
	box     *sandbox.Box
	gateway *gateway.Server
	home    *os.Root
	scratch string
	retries int
	loan    *loan
	stop    context.CancelFunc
	keeping sync.WaitGroup
	closing func() error

	mu       sync.Mutex
	turn     context.Context //nolint:containedctx // tools are called on the program's connections, for its turn
	abort    context.CancelCauseFunc
	fault    error       // of the latest model call
	failures int         // in a row
	usage    agent.Usage // of the turn's model calls
}

func (p *Resolved) startProgram(ctx context.Context, rt Runtime, retries int) (_ agent.Agent, err error) {
	if rt.Host == nil {
		return nil, agent.Failure(agent.BadRequest, "%s is an agent program, and nothing here gives it a sandbox", p.Name)
	}
	host, err := rt.Host(p)
	if err != nil {
		return nil, err
	}
	if p.MaxRetries != nil {
		retries = *p.MaxRetries
	} else if retries > 0 {
		retries = programRetries
	}
	g := &program{gateway: gateway.NewServer(), scratch: host.Spec.Scratch, retries: retries}
	g.closing = sync.OnceValue(g.close)
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	g.stop = stop
	defer func() {
		if err != nil {
			err = errors.Join(err, g.Close())
		}
	}()
	grant := Grant{Hosts: slices.Clone(p.Hosts), Holds: slices.Sorted(maps.Keys(p.Env)), Recorded: p.Program.api != ""}
	if p.Program.Login != "" {
		grant.Holds = append(grant.Holds, "login ~/"+p.Program.login.file)
		if p.Hosts == nil {
			grant.Hosts = p.Program.login.hosts
		}
	}
	hosts := slices.Concat(host.Network, grant.Hosts)
	address, err := g.open(p, host, hosts)
	if err != nil {
		return nil, err
	}
	acts := &actions{witness: host.Witness, before: func() error { return g.loan.keep() }, abort: g.end, asked: map[string]answered{}}
	l := &launch{
		Resolved: p, home: g.home, tree: host.Spec.Tree, argv: slices.Clone(p.Program.Argv), env: map[string]string{}, retries: retries,
		hookURL: "http://" + address + g.gateway.Mount(acts),
		session: &acp.Config{
			Name: p.Name, Dir: g.box.Dir(), Instructions: rt.Instructions, Model: p.Model, Mode: p.Mode, Effort: p.Effort,
			ModelOption: p.ModelConfigID, EffortOption: cmp.Or(p.EffortConfigID, p.Program.kind.effortOption),
			StartTimeout: p.StartupTimeout, InitializeTimeout: p.InitializeTimeout,
			Permit: acts.permit, Finished: acts.finished, ModelFault: g.modelFault,
		},
	}
	if err := errors.Join(g.routeModel(life, l, rt, address), g.offerTools(ctx, l, rt, address, &grant)); err != nil {
		return nil, err
	}
	if l.lendAPI(); p.Program.kind.prepare != nil {
		if err := p.Program.kind.prepare(l); err != nil {
			return nil, fmt.Errorf("prepare %s: %w", p.Name, err)
		}
	}
	grant.Argv = l.argv
	if err := host.Witness.Launching(grant); err != nil {
		return nil, err
	}
	g.keeping.Go(func() { g.keepLogin(life) })
	l.session.Launch = g.launcher(l.argv, l.environment(host, address, hosts))
	if g.session, err = acp.New(*l.session); err != nil {
		return nil, err
	}
	info, err := g.session.Start(ctx)
	if err == nil {
		err = host.Witness.Attached(info)
	}
	if want := p.BridgeVersion; err == nil && want != "" && want != "latest" && info.Version != want {
		err = agent.Failure(agent.Unavailable, "%s is version %s, but bridge_version is %s", l.argv[0], info.Version, want)
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

// open makes the sandbox, and returns the gateway's address inside it.
func (g *program) open(p *Resolved, host *Host, hosts []string) (address string, err error) {
	spec := host.Spec
	if spec.Proxied = len(hosts) > 0; p.Program.Path != "" {
		spec.Read = append(slices.Clone(spec.Read), p.Program.Path)
	}
	if g.box, err = host.Mechanism.Open(spec); err != nil {
		return "", fmt.Errorf("open the %s sandbox: %w", host.Mechanism.Name, err)
	}
	if g.home, err = os.OpenRoot(filepath.Join(spec.Scratch, "home")); err != nil {
		return "", err
	}
	if p.Program.Login != "" {
		if g.loan, err = lend(p, g.home, host.Witness.Learn); err != nil {
			return "", err
		}
	}
	g.gateway.Admit = gateway.AdmitListed(hosts, host.Witness.Connecting)
	listener, err := g.box.Listen()
	if err != nil {
		return "", err
	}
	g.gateway.Serve(listener)
	return listener.Addr().String(), nil
}

func (l *launch) environment(host *Host, address string, hosts []string) (env []string) {
	if l.InheritEnv == nil || *l.InheritEnv {
		// Even if a mission passes the key on, the program has no need of it.
		env = slices.DeleteFunc(slices.Clone(host.Env), func(entry string) bool {
			_, value, _ := strings.Cut(entry, "=")
			return value != "" && (value == l.APIKey || value == l.Program.token)
		})
	}
	if len(hosts) > 0 && !host.Spec.Network {
		env = append(env, gateway.ProxyEnvironment(address, hosts)...)
	}
	maps.Copy(l.env, l.Env)
	for _, name := range slices.Sorted(maps.Keys(l.env)) {
		env = append(env, name+"="+l.env[name])
	}
	return env
}

func (g *program) launcher(argv, env []string) acp.Launcher {
	var launched sync.Mutex
	return func(ctx context.Context, stdin *os.File, stdout, stderr io.Writer) error {
		if !launched.TryLock() {
			return errors.New("it had already ended")
		}
		switch exit, err := g.box.Run(ctx, sandbox.Command{Argv: argv, Env: env, Pipe: stdin, Stdout: stdout, Stderr: stderr}); {
		case err != nil:
			return err
		case exit.StartError != "":
			return errors.New(exit.StartError)
		default:
			return fmt.Errorf("it exited with %d", exit.Code)
		}
	}
}

// end stops the turn in progress, with err as its result.
func (g *program) end(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.abort != nil {
		g.abort(err)
	}
}

func (g *program) Turn(outer context.Context, t agent.Turn) (agent.Reply, error) {
	ctx, abort := context.WithCancelCause(outer)
	defer abort(nil)
	g.mu.Lock()
	g.turn, g.abort, g.fault, g.failures, g.usage = ctx, abort, nil, 0, agent.Usage{}
	g.mu.Unlock()
	reply, err := g.session.Turn(ctx, t)
	if ctx.Err() != nil {
		err = cmp.Or(outer.Err(), context.Cause(ctx))
	}
	g.mu.Lock()
	reply.Usage = cmp.Or(g.usage, reply.Usage) // what was seen, over what it says
	g.mu.Unlock()
	return reply, cmp.Or(g.loan.keep(), err)
}

func (g *program) Close() error { return g.closing() }

func (g *program) close() (err error) {
	// It keeps nothing but a login, so only with one is it given time to finish.
	if g.box != nil && g.loan == nil {
		_ = g.box.Close()
	}
	if g.session != nil {
		err = g.session.Close()
	}
	if g.box != nil {
		err = errors.Join(err, g.box.Close())
	}
	g.stop()
	g.keeping.Wait()
	if err = errors.Join(err, g.gateway.Close(), g.loan.keep()); g.home != nil {
		err = errors.Join(err, g.home.Close())
	}
	if g.loan != nil {
		err = errors.Join(err, os.RemoveAll(filepath.Join(g.scratch, "home", g.loan.file)))
	}
	_ = os.RemoveAll(g.scratch) // what a program made read-only is left to its owner's clean-up
	return err
}
