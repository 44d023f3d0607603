package api

import (
	"context"
	"fmt"
	"time"
)

const lingerTime = 20 * time.Second

// Linger returns a context that ends a little after its parent, for work that Ctrl-C must not cut in half.
func Linger(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		if Sleep(ctx, lingerTime) == nil {
			cancel(context.Cause(parent))
		}
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Sleep waits, unless the context ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

// Await polls until check has nothing left to wait for. When the context ends, the error says what was awaited.
func Await(ctx context.Context, check func() (awaited string, err error)) error {
	var last string
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 3*time.Second) {
		awaited, err := check()
		if err == nil && awaited == "" || err != nil && (ctx.Err() == nil || last == "") {
			return err
		}
		if err == nil {
			last = awaited
		}
		if err := Sleep(ctx, pause); err != nil {
			return fmt.Errorf("waiting for %s: %w", last, err)
		}
	}
}
