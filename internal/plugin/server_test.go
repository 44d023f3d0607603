package plugin

import (
	"context"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

func TestOnlyTheEndOfTheCallAbandonsIt(t *testing.T) {
	s := Protocol(&Provider{}).(*server)
	call, hangUp := context.WithCancel(t.Context())
	ctx, done := s.interruptible(call)
	defer done()
	timedOut, cancel := context.WithTimeout(ctx, 0)
	defer cancel()
	if Abandoned(ctx) || Abandoned(timedOut) {
		t.Error("abandoned while the CLI waits")
	}
	if _, err := s.StopProvider(t.Context(), &tfprotov6.StopProviderRequest{}); err != nil {
		t.Fatal(err)
	}
	if <-ctx.Done(); Abandoned(ctx) {
		t.Error("abandoned after Ctrl-C, although the CLI saves the result")
	}
	if hangUp(); !Abandoned(context.WithoutCancel(ctx)) {
		t.Error("not abandoned after the CLI has hung up")
	}
}
