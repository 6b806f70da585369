package shell

import (
	"cmp"
	"slices"
	"strings"
)

// perform records deeds, which are listed at [program].
func (c *call) perform(deeds string, value Word) {
	if deeds == "" {
		return
	}
	for deed := range strings.SplitSeq(deeds, ",") {
		deed, fixed, unasked := strings.Cut(deed, "=")
		switch deed {
		case "r", "w", "d":
			kind := [...]Kind{Read, Write, Delete}[strings.Index("rwd", deed)]
			if !unasked {
				c.touch(kind, value)
			} else if rest, ok := strings.CutPrefix(fixed, "~"); ok {
				c.mayTouch(kind, c.home()+Word(rest))
			} else {
				c.mayTouch(kind, globbed(Word(fixed)))
			}
		case "mkdir":
			if !c.dry {
				put(&c.folders, c.record(Write, value, Effect{Folder: true}), true)
			}
		case "url":
			c.contact(value)
		case "net":
			c.contact("")
		case "install":
			c.effect(Install, joinWords(c.operands, " "))
		case "priv":
			c.effect(Privilege, Word(c.name))
		case "proc":
			c.effect(Process, joinWords(c.operands, " "))
		case "destroy":
			c.stage.Destructive = c.stage.Destructive || !c.dry
		case "repo":
			if !c.dry {
				c.record(Write, resolve(c.repository(), ".git"), Effect{Provenance: Inferred})
			}
		case "code":
			c.unknown(InterpreterDynamicCode, c.name+" runs code that cannot be inspected")
		case "fetched":
			c.effect(ExecuteRemote, "")
			c.unknown(RemoteContent, c.name+" runs code from the network")
		case "varies":
			if !c.dry {
				c.unknown(EffectsRuntimeDependent, "what else "+c.name+" changes shows only when it runs")
			}
		case "setting":
			c.gitSetting(value)
		case "gomod":
			if !value.is("readonly vendor") {
				if c.perform("w=go.mod,w=go.sum", ""); c.has("-modfile") {
					c.perform("varies", "")
				}
			}
		case "goenv":
			c.goEnvironment()
		case "gotool":
			c.goToolFlags(value)
		case "log":
			c.record(Write, value, Effect{})
		case "ssh":
			c.sshSetting(value)
		case "-", "cd", "dry":
		default:
			panic("shell: the table of programs has no deed " + deed)
		}
	}
}

func (c *call) unknown(code Code, message string) {
	c.report(c.stage, Unknown{Code: code, Message: message, Evidence: c.stage.Evidence})
}

// hidden reports a stage that runs shell commands which cannot be listed.
func (c *call) hidden(code Code, message string) {
	c.report(c.stage, Unknown{Code: code, Message: message, Evidence: c.stage.Evidence, Blocking: true})
	c.join(&state{cwd: holeCwd, vars: c.vars})
}

// touch records an effect on each of paths, where "-" is a standard stream.
func (c *call) touch(kind Kind, paths ...Word) {
	for _, p := range paths {
		if p != "-" && (kind == Read || !c.dry) {
			c.record(kind, p, Effect{})
		}
	}
}

// mayTouch records an effect that the program may have somewhere in p.
func (c *call) mayTouch(kind Kind, p Word) {
	if kind == Read || !c.dry {
		c.record(kind, p, Effect{Certainty: Possible, Provenance: Inferred})
	}
}

const devices = "/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/zero /dev/random /dev/urandom /dev/full"

// record adds e as an effect on a path, and returns that path in full.
func (c *call) record(kind Kind, p Word, e Effect) Word {
	target := resolve(c.dir, p)
	switch {
	case p == "" || kind != Delete && target.starts("/dev/") && (target.is(devices) || target.starts("/dev/fd/")):
		return target
	case target.starts("/dev/tcp/") || target.starts("/dev/udp/"):
		c.contact(target[len("/dev/tcp/"):])
		return target
	case target.hasHole():
		e.Certainty = Unsure
		c.unknown(target.why(), "a path to "+string(kind)+" is decided at run time")
	default:
		e.Target, e.Pattern = target.show("", true), target.isPattern()
	}
	if kind != Read && c.name != "ln" && c.throughLink(kind, target) {
		c.unknown(EffectsRuntimeDependent, "a path to "+string(kind)+" leads through a link that the command made")
	}
	if e.Kind, e.Raw = kind, p.String(); kind != Read && !e.Folder && !target.hasHole() {
		put(&c.changed, target, c.remote)
	}
	c.stage.Destructive = c.stage.Destructive || kind == Delete
	c.add(e)
	return target
}

// throughLink reports whether a change to target lands where a new link leads. A delete removes the link itself.
func (c *call) throughLink(kind Kind, target Word) bool {
	c.spend(len(c.links))
	return slices.ContainsFunc(c.links, func(link Word) bool { return target.starts(string(link)+"/") || target == link && kind == Write })
}

func (c *call) effect(kind Kind, target Word) {
	e := Effect{Kind: kind, Raw: target.String()}
	if !target.hasHole() {
		e.Target = e.Raw
	}
	c.add(e)
}

func (c *call) add(e Effect) {
	c.spend(256 + len(e.Target))
	if e.Certainty == "" && c.stage.Condition.Kind != always {
		e.Certainty = Conditional
	}
	e.Certainty, e.Provenance = cmp.Or(e.Certainty, Certain), cmp.Or(e.Provenance, c.stage.Evidence.Source)
	if recent := c.stage.Effects[max(0, len(c.stage.Effects)-8):]; !slices.Contains(recent, e) {
		c.stage.Effects = append(c.stage.Effects, e)
	}
}

// contact records the use of an address, which may be unknown or empty. This
// machine's own loopback is not the network.
func (c *call) contact(address Word) {
	if scheme, rest, ok := address.cut("://"); ok && scheme == "file" {
		c.touch(Read, rest)
		return
	}
	if c.remote, c.out.remote = true, true; !isLoopback(address) {
		c.effect(Network, address)
		return
	}
	c.effect(Process, address)
	// A proxy is asked for the loopback too.
	for name := range strings.FieldsSeq(proxyVariables) {
		if proxy := c.ifSet(name); proxy != "" && !isLoopback(proxy) {
			c.effect(Network, proxy)
		}
	}
}

// ifSet returns the value of a variable that the command or the context sets, or else nothing.
func (c *call) ifSet(name string) Word {
	if _, given := c.context.Env[name]; given || c.find(c.vars, name) != nil {
		return c.value(name)
	}
	return ""
}

const proxyVariables = "http_proxy https_proxy ftp_proxy all_proxy HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY"

func isLoopback(address Word) bool {
	if _, rest, ok := address.cut("://"); ok {
		address = rest
	}
	authority, _, _ := address.cut("/")
	host, port, _ := authority.cut(":")
	if authority.starts("[::1]") {
		host, port = "localhost", authority[len("[::1]"):]
	}
	return host.is("localhost 127.0.0.1 0.0.0.0") && strings.Trim(string(port), ":0123456789") == ""
}

// repository returns the root of the repository that the call works in: one
// that the command made, or the workspace, or else its own folder.
func (c *call) repository() Word {
	for _, root := range slices.Backward(c.repositories) {
		if _, inside := Within(string(root), string(c.dir)); inside {
			return c.fromHere(root)
		}
	}
	if _, inside := Within(c.facts.Root, string(c.dir)); inside && !c.dir.hasHole() {
		return c.fromHere(Word(c.facts.Root))
	}
	return "."
}

// fromHere spells a folder above the call's own so that it resolves from there,
// also where there is no absolute path.
func (c *call) fromHere(above Word) Word {
	if below, _ := Within(string(above), string(c.dir)); below != "." && !above.starts("/") {
		return Word(strings.Repeat("../", 1+strings.Count(below, "/")))
	} else if !above.starts("/") {
		return "."
	}
	return above
}
