package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/missions"
)

// findSecret says which declared secret the patch between two trees would hold,
// and where, or returns "". A patch shows old content as well as new.
func (r *session) findSecret(ctx context.Context, plan *missions.Plan, from, to string) (found string, err error) {
	if len(plan.SecretNames()) == 0 && !r.cast.lendsSecrets() {
		return "", nil
	}
	errFound := errors.New("found")
	search := func(path string, _, content io.Reader) error {
		name, err := r.redactor.FindSecret(io.MultiReader(strings.NewReader(path+"\n"), content))
		if name == "" {
			return err
		}
		found = fmt.Sprintf("%s holds the secret %s", r.redactor.String(path), name)
		return errFound
	}
	if err = r.store.Contents(ctx, from, to, search); err == nil {
		err = r.store.Contents(ctx, to, from, search)
	}
	if found != "" {
		return found, nil
	}
	return "", err
}

// adoption describes a change that no step made, unless it holds a secret.
func (r *session) adoption(ctx context.Context, plan *missions.Plan, origin event.Origin, from, to string) (*event.ChangeAdopted, error) {
	found, err := r.findSecret(ctx, plan, from, to)
	if err != nil {
		return nil, err
	}
	if found != "" {
		return nil, badInput("secret_in_change", "a patch cannot be redacted: remove the secret, or add the file to .gitignore",
			"the change cannot be recorded: %s", found)
	}
	changes, err := r.store.Changes(ctx, from, to)
	adopted := &event.ChangeAdopted{Origin: origin, Tree: to}
	adopted.Changes, adopted.MoreChanges = listed(changes, maxListed)
	return adopted, err
}
