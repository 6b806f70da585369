package commands

import (
	"bytes"
	"context"
	"errors"
	"os"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"github.com/hiddeco/sshsig"
	"github.com/urfave/cli/v3"
	"golang.org/x/crypto/ssh"
)

const signingDetails = `To sign on another machine, or with a key that has a passphrase or lives in an agent:
print the request with --request, sign that file with
  ssh-keygen -Y sign -n ` + engine.SignatureNamespace + ` -f KEY FILE
and give the signature to --signature.`

func approveCommand() command {
	return command{
		name: "approve", args: "RUN", summary: "Show what a waiting run asks, and say yes", details: signingDetails,
		example: "docket approve last --resume\ndocket approve last --key ~/.ssh/id_ed25519",
		flags:   answerFlags(switchFlag("resume", "also go on with the run"), sandboxFlag(), editsFlag()),
		run:     func(ctx context.Context, c *call) (outcome.Report, error) { return answer(ctx, c, true) },
	}
}

func rejectCommand() command {
	return command{
		name: "reject", args: "RUN", summary: "Show what a waiting run asks, and say no, which fails it", details: signingDetails,
		example: `docket reject last --reason "needs a test"`,
		flags:   answerFlags(),
		run:     func(ctx context.Context, c *call) (outcome.Report, error) { return answer(ctx, c, false) },
	}
}

func answerFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		reasonFlag(),
		textFlag("key", "sign the answer with the SSH or PEM private key in `FILE`"),
		textFlag("signature", "take the answer's SSH signature from `FILE`"),
		switchFlag("request", "print the text to sign, and record nothing"),
	}, more...)
}

func answer(ctx context.Context, c *call, granted bool) (outcome.Report, error) {
	if err := c.exclusive("key", "signature"); err != nil {
		return nil, err
	}
	h, s, err := c.loadRun(nil)
	if err != nil {
		return nil, err
	}
	if err := runner.NeedQuestion(s); err != nil {
		return brief(h, s), err
	}
	if !c.json {
		if err := printQuestion(ctx, text.NewPrinter(os.Stderr), h, s); err != nil {
			return nil, err
		}
	}
	statement := s.Question.Statement(granted)
	if c.Bool("request") {
		return requestReport{Request: string(statement), Question: s.Question}, nil
	}
	reply := runner.Reply{Granted: granted, Via: event.ViaCommand, Reason: c.String("reason"), Seen: &s.Question.Subject}
	if reply.Signature, err = c.signature(statement); err != nil {
		return nil, err
	}
	_, notify, err := c.notifyingHome(ctx)
	if err != nil {
		return nil, err
	}
	defer notify()
	if s, err = h.Answer(s.Run, reply); err != nil {
		return nil, err
	}
	if c.Bool("resume") {
		return c.resumeRun(ctx, s.Run, runner.Resumption{Options: runner.Options{Sandbox: c.String("sandbox")}})
	}
	return answerReport{brief(h, s)}, nil
}

type requestReport struct {
	Request  string           `json:"request"`
	Question *engine.Question `json:"question"`
}

func (r requestReport) Print(p *text.Printer) { p.Block("", r.Request) }

type answerReport struct{ briefReport }

func (r answerReport) Print(p *text.Printer) {
	r.briefReport.Print(p)
	printNext(p, nextMoves(&r.View)...)
}

// signature returns the armored signature that the flags ask for, or "".
func (c *call) signature(statement []byte) (string, error) {
	name := c.String("key") + c.String("signature")
	if name == "" {
		return "", nil
	}
	data, err := readInput(name)
	if err != nil {
		return "", usageError("name a file that you can read", "%v", err)
	}
	var sig *sshsig.Signature
	if c.IsSet("signature") {
		if sig, err = sshsig.Unarmor(bytes.TrimPrefix(data, []byte("\uFEFF"))); err != nil {
			return "", usageError("name the .sig file that `ssh-keygen -Y sign` wrote", "%s is not an SSH signature: %v", name, err)
		}
		return string(sshsig.Armor(sig)), nil
	}
	signer, err := ssh.ParsePrivateKey(data)
	if is[*ssh.PassphraseMissingError](err) {
		err = errors.New("it has a passphrase")
	}
	if err == nil {
		sig, err = sshsig.Sign(bytes.NewReader(statement), signer, sshsig.HashSHA512, engine.SignatureNamespace)
	}
	if err != nil {
		return "", usageError("name a private key, or sign with ssh-keygen as `"+c.FullName()+" --help` shows", "cannot sign with %s: %v", name, err)
	}
	return string(sshsig.Armor(sig)), nil
}
