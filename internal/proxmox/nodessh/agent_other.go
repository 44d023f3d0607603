//go:build !windows

package nodessh

import (
	"context"
	"fmt"
	"net"
)

const usualAgent = ""

func dialAgent(ctx context.Context, address string) (net.Conn, error) {
	if _, isPipe := pipeName(address); isPipe {
		return nil, fmt.Errorf("%s is a named pipe, which only Windows has", address)
	}
	return new(net.Dialer).DialContext(ctx, "unix", address)
}
