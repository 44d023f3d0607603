package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

// Release is one of Proxmox VE. The zero Release is not known.
type Release struct{ Major, Minor int }

var oldestSupported = Release{8, 1}

// ParseRelease reads the start of a version such as 8.2.4 or 7.4-3. Anything else is not known.
func ParseRelease(text string) (r Release) {
	if _, err := fmt.Sscanf(text, "%d.%d", &r.Major, &r.Minor); err != nil {
		return Release{}
	}
	return r
}

func (r Release) Known() bool { return r != Release{} }

// Before reports whether r is known to be older than a release.
func (r Release) Before(major, minor int) bool {
	return r.Known() && (r.Major < major || r.Major == major && r.Minor < minor)
}

func (r Release) String() string { return fmt.Sprintf("%d.%d", r.Major, r.Minor) }

type knownRelease struct {
	asking singleflight.Group
	answer atomic.Pointer[Release]
}

// Release returns what the server has said of itself so far.
func (c *Client) Release() Release {
	if release := c.release.answer.Load(); release != nil {
		return *release
	}
	return Release{}
}

type releaseCheckedKey struct{}

// ReleaseChecked returns a context whose calls do not ask for the release, since an earlier run has.
func ReleaseChecked(ctx context.Context) context.Context {
	return context.WithValue(ctx, releaseCheckedKey{}, true)
}

// checkRelease fails for a server that is too old. One that does not say is given the call, and asked again later.
func (c *Client) checkRelease(ctx context.Context) error {
	if c.config.CheckRelease && c.release.answer.Load() == nil && ctx.Value(releaseCheckedKey{}) == nil {
		var err error
		began := time.Now()
		select {
		case outcome := <-c.release.asking.DoChan("", func() (any, error) { return nil, c.askRelease(ctx) }):
			err = outcome.Err
		case <-ctx.Done():
		}
		// The call itself would only meet the same, after the same wait.
		if neverSent(err) || errors.Is(err, ErrUnauthorized) || time.Since(began) > c.patience()/20 && Unanswered(err) {
			return err
		}
	}
	if release := c.Release(); release.Before(oldestSupported.Major, oldestSupported.Minor) {
		return fmt.Errorf("the server runs Proxmox VE %s, and this provider needs %s or later. Nothing was changed: upgrade the server", release, oldestSupported)
	}
	return nil
}

func (c *Client) askRelease(ctx context.Context) error {
	if c.release.answer.Load() != nil {
		return nil
	}
	var reply struct{ Version Scalar }
	err := c.loggedIn(ctx, call{method: http.MethodGet, path: "/version"}, &reply)
	if err == nil {
		c.release.answer.Store(new(ParseRelease(string(reply.Version))))
	}
	return err
}
