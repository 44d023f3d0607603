package nodessh

import (
	"context"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// pipeName returns an address as Windows spells a named pipe, if it is one. Configurations often have forward slashes.
func pipeName(address string) (name string, isPipe bool) {
	name = strings.ReplaceAll(address, "/", `\`)
	return name, strings.HasPrefix(strings.ToLower(name), `\\.\pipe\`)
}

// forwardAgent serves the agent to the node until the connection ends. The library's own forwarding knows no pipes.
func forwardAgent(ctx context.Context, client *ssh.Client, address string) error {
	socket, err := dialAgent(ctx, address)
	if err != nil {
		return err
	}
	go func() {
		_ = client.Wait() // However it ends.
		_ = socket.Close()
	}()
	return agent.ForwardToAgent(client, agent.NewClient(socket))
}
