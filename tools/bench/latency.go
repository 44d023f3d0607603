//go:build unix

package main

import (
	"context"
	"io"
	"net"
	"time"
)

// distant returns a loopback listener that passes connections on to an address, and makes each round trip longer,
// also those of opening a connection and of its TLS handshake.
func distant(address string, latency time.Duration) net.Listener {
	listener := must(new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0"))
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, address, latency)
		}
	}()
	return listener
}

func relay(client net.Conn, address string, latency time.Duration) {
	defer client.Close()
	time.Sleep(latency)
	server := must(new(net.Dialer).DialContext(context.Background(), "tcp", address))
	go func() {
		defer server.Close()
		_, _ = io.Copy(late{server, latency}, client) // Either side may hang up at any time.
	}()
	_, _ = io.Copy(client, server)
}

type late struct {
	to      io.Writer
	latency time.Duration
}

func (l late) Write(data []byte) (int, error) {
	time.Sleep(l.latency)
	return l.to.Write(data)
}
