// Package notice carries what a server warns of, from the client that hears it to the change that caused it.
package notice

import (
	"context"
	"sync"
)

type listener struct {
	mu   sync.Mutex
	hear func(predicate, detail string)
}

type key struct{}

// To returns a context whose warnings go to hear, one at a time.
func To(ctx context.Context, hear func(predicate, detail string)) context.Context {
	return context.WithValue(ctx, key{}, &listener{hear: hear})
}

// Warn passes a warning on, if anybody listens. The predicate follows the name of the object that is being changed.
func Warn(ctx context.Context, predicate, detail string) {
	if l, ok := ctx.Value(key{}).(*listener); ok {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hear(predicate, detail)
	}
}
