// Package wait polls and sleeps until a context ends.
package wait

import (
	"context"
	"time"
)

// Poll calls check until it is done, fails, or ctx ends. Each pause is a twentieth of the time spent so far, so that
// little is lost after a short wait and a long one takes few requests.
func Poll(ctx context.Context, check func() (done bool, err error)) error {
	for began := time.Now(); ; {
		if done, err := check(); done || err != nil {
			return err
		}
		if err := Sleep(ctx, min(max(time.Since(began)/20, 20*time.Millisecond), 10*time.Second)); err != nil {
			return err
		}
	}
}

// Sleep waits, and returns the cause if ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}
