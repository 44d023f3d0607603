package wait_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"fixpoint/internal/wait"
)

func TestRetry(t *testing.T) {
	busy, fatal := errors.New("busy"), errors.New("fatal")
	for name, c := range map[string]struct {
		outcomes []error
		want     error
	}{
		"a success":        {[]error{busy, nil}, nil},
		"another failure":  {[]error{busy, fatal}, fatal},
		"the last attempt": {[]error{busy, busy, busy}, busy},
	} {
		var seen []error
		err := wait.Retry(t.Context(), wait.UpTo(3, 0, func(err error) bool { return errors.Is(err, busy) }), func(previous error) error {
			seen = append(seen, previous)
			return c.outcomes[len(seen)-1]
		})
		if !errors.Is(err, c.want) || !slices.Equal(seen, append([]error{nil}, c.outcomes[:len(c.outcomes)-1]...)) {
			t.Errorf("%s: got %v after %v", name, err, seen)
		}
	}
}

func TestRetryEndsWithItsContextAndKeepsTheFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	busy := errors.New("busy")
	err := wait.Retry(ctx, func(error, int) (time.Duration, bool) { cancel(); return time.Hour, true }, func(error) error { return busy })
	if !errors.Is(err, busy) {
		t.Errorf("got %v", err)
	}
}
