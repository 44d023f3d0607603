package wait

import (
	"context"
	"time"
)

// Policy says whether a failure is worth another attempt after so many, and how long to pause first.
type Policy func(err error, attempts int) (pause time.Duration, again bool)

// UpTo is the policy of a fixed pause and a limit on the attempts.
func UpTo(limit int, pause time.Duration, retryable func(error) bool) Policy {
	return func(err error, attempts int) (time.Duration, bool) { return pause, attempts < limit && retryable(err) }
}

// Retry calls try until it succeeds, the policy gives up, or ctx ends. try gets the failure before it, which is nil at
// first. The result is that of the last attempt, which says more than that time ran out.
func Retry(ctx context.Context, policy Policy, try func(previous error) error) (err error) {
	for attempts := 1; ; attempts++ {
		if err = try(err); err == nil || ctx.Err() != nil {
			return err
		}
		if pause, again := policy(err, attempts); !again || Sleep(ctx, pause) != nil {
			return err
		}
	}
}
