package runner

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/policy"
	"example.com/docket/policy/redact"
	"github.com/go-json-experiment/json/jsontext"
)

// seal is the only door into the ledger. It redacts e, sets its place in the
// chain after head, and returns its line. Afterwards e says what the line says.
func seal(redactor *redact.Redactor, head chain.Head, e *event.Event) ([]byte, error) {
	data, err := event.Encode(e.Data)
	if err != nil {
		return nil, err
	}
	if redactor.Contains(data) || bytes.ContainsRune(data, '\uFFFD') {
		if data, err = redactStrings(redactor, data); err != nil {
			return nil, err
		}
		if e.Data, err = event.Decode(e.Data.Type(), data); err != nil {
			return nil, err
		}
	}
	e.Actor = redactor.String(strings.ToValidUTF8(e.Actor, "\uFFFD"))
	envelope := chain.Envelope{
		Seq: head.Seq + 1, Prev: head.Hash, Run: e.Run, Time: e.Time, Type: e.Data.Type(), Actor: e.Actor, Data: data,
	}
	line, err := envelope.Encode()
	e.Head = chain.Head{Seq: envelope.Seq, Hash: chain.Sum(line)}
	return line, err
}

// redactStrings redacts each string value in a JSON document.
func redactStrings(redactor *redact.Redactor, data []byte) ([]byte, error) {
	var out bytes.Buffer
	dec, enc := jsontext.NewDecoder(bytes.NewReader(data)), jsontext.NewEncoder(&out)
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(out.Bytes()), nil
		}
		if err != nil {
			return nil, err
		}
		container, tokens := dec.StackIndex(dec.StackDepth())
		if isName := container == '{' && tokens%2 == 1; token.Kind() == '"' && !isName {
			token = jsontext.String(redactValue(redactor, token.String()))
		}
		if err := enc.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

// redactValue spares a digest that holds a short secret of digits by chance.
func redactValue(redactor *redact.Redactor, value string) string {
	redacted := redactor.String(value)
	isDigest := (len(value) == 40 || len(value) == 64) && chain.IsHex(value)
	if wholly := strings.HasPrefix(redacted, "[") && strings.HasSuffix(redacted, "]"); isDigest && !wholly {
		return value
	}
	return redacted
}

// newRedactor knows the plan's secrets and any more, as far as this process has them.
func newRedactor(plan *missions.Plan, more ...string) (*redact.Redactor, error) {
	secrets := map[string]string{}
	for _, name := range append(plan.SecretNames(), more...) {
		secrets[name] = os.Getenv(name)
	}
	return redact.New(secrets)
}

// needSecrets fails before any work if a step would lack its secret.
func needSecrets(plan *missions.Plan) error {
	for _, name := range plan.SecretNames() {
		if os.Getenv(name) == "" {
			return badInput("secret_missing", "set it in the environment, or remove it from the mission's secrets",
				"the mission's secret %s is not set", name)
		}
	}
	return nil
}

// NeedCleanPlan refuses a plan that redaction would change, since a run may act
// only on the bytes that it stores.
func NeedCleanPlan(plan *missions.Plan) error {
	redactor, err := newRedactor(plan)
	if err != nil {
		return err
	}
	encoded := plan.Encode()
	if !redactor.Contains(encoded) {
		return nil
	}
	redacted, err := redactStrings(redactor, encoded)
	if err != nil || bytes.Equal(redacted, encoded) {
		return err
	}
	return badInput("secret_in_plan", "take it out of the mission; pass it in a variable named in policy.secrets",
		"%s holds a secret or something shaped like a token, which evidence cannot store", secretPlace(redactor, plan))
}

func secretPlace(redactor *redact.Redactor, plan *missions.Plan) string {
	for _, steps := range [][]missions.Step{plan.Setup, plan.Steps, plan.Checks} {
		for _, step := range steps {
			if redactor.Contains([]byte(policy.Quote(step.Run))) || step.Write != nil && redactor.Contains([]byte(step.Write.Content)) {
				return `"` + redactor.String(step.Name) + `"`
			}
		}
	}
	return "the mission"
}
