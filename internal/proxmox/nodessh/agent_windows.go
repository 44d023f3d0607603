package nodessh

import (
	"context"
	"net"

	"github.com/Microsoft/go-winio"
)

// usualAgent is where the agent of Windows' own OpenSSH listens. It sets no variable.
const usualAgent = `\\.\pipe\openssh-ssh-agent`

func dialAgent(ctx context.Context, address string) (net.Conn, error) {
	if name, isPipe := pipeName(address); isPipe {
		return winio.DialPipeContext(ctx, name)
	}
	return new(net.Dialer).DialContext(ctx, "unix", address)
}
