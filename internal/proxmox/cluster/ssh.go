package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/nodessh"
)

// SSH says how to reach the nodes for what the API cannot do.
type SSH struct {
	nodessh.Config
	// Addresses has host:port by node name. Any other node's address comes from the API, or with ByName from DNS.
	Addresses map[string]string
	ByName    bool
	// Stated says that the user has set SSH up, so that it may be tried for what an apply can do without.
	Stated bool
}

func (s *Session) DialNode(ctx context.Context, node string) (*nodessh.Conn, error) {
	address, err := s.nodeAddress(ctx, node)
	if err != nil {
		return nil, fmt.Errorf("finding the SSH address of node %s, which a node block in the provider's ssh block can give: %w", node, err)
	}
	conn, err := nodessh.Dial(ctx, s.SSH.Config, address)
	if err != nil {
		return nil, fmt.Errorf("connecting to node %s over SSH, as the provider's ssh block says: %w", node, err)
	}
	return conn, nil
}

func (s *Session) nodeAddress(ctx context.Context, node string) (string, error) {
	if address, given := s.SSH.Addresses[node]; given {
		return address, nil
	}
	if s.SSH.ByName {
		return net.JoinHostPort(node, "22"), nil
	}
	var interfaces []struct{ Address, Gateway, Address6, Gateway6 string }
	if err := s.Client().Get(ctx, api.Path("nodes", node, "network"), nil, &interfaces); err != nil {
		return "", err
	}
	// An interface with a gateway is the likeliest to be reachable from here.
	var routed, others []string
	for _, i := range interfaces {
		if i.Gateway != "" || i.Gateway6 != "" {
			routed = append(routed, i.Address, i.Address6)
		} else {
			others = append(others, i.Address, i.Address6)
		}
	}
	for _, text := range slices.Concat(routed, others) {
		host, _, _ := strings.Cut(text, "/")
		if _, err := netip.ParseAddr(host); err == nil {
			return net.JoinHostPort(host, "22"), nil
		}
	}
	return "", errors.New("none of its interfaces has an address")
}

// AsRoot returns a command as the SSH user has to run it. sudo fails rather than asking for a password.
func (s SSH) AsRoot(argv ...string) []string {
	if s.Username == "root" {
		return argv
	}
	return append([]string{"sudo", "-n"}, argv...)
}
