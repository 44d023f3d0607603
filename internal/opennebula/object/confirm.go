package object

import (
	"errors"
	"fmt"
	"time"

	"fixpoint/internal/opennebula/api"
)

// ErrNoEffect is AwaitEffect's finding that a call has not changed anything.
var ErrNoEffect = errors.New("the server shows no sign of having acted on it")

// Confirm returns a call's error, unless that is a lost answer and tookEffect soon finds that the server has acted.
func (j *Job) Confirm(callErr error, tookEffect func() (bool, error)) error {
	if !api.Unanswered(callErr) {
		return callErr
	}
	if err := j.AwaitEffect(tookEffect); err != nil {
		return fmt.Errorf("%w; %w", callErr, err)
	}
	return nil
}

// AwaitEffect looks for the effect of a call until it is found. It outlasts Ctrl-C and a failed read, because an object that
// it misses is in nobody's state.
func (j *Job) AwaitEffect(find func() (bool, error)) error {
	started, looks := time.Now(), 0
	return j.WithGracePeriod(func() error {
		return api.Await(j.Context, func() (string, error) {
			found, err := find()
			switch looks++; {
			case found:
				return "", nil
			case api.IsUnreachable(err):
				return "the server to answer again", nil
			case looks == 1 || time.Since(started) < j.Patience:
				return "the call to take effect", nil
			case err != nil:
				return "", fmt.Errorf("its effect cannot be checked: %w", err)
			}
			return "", ErrNoEffect
		})
	})
}

// WithGracePeriod runs work that goes on for a moment after Ctrl-C or the time limit, because half of it would do harm.
func (j *Job) WithGracePeriod(work func() error) error {
	own := j.Context
	ctx, cancel := api.Linger(own)
	defer cancel()
	defer func() { j.Context = own }()
	j.Context = ctx
	return work()
}
