package pvesim

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// SSHAddress is the host:port at which a node serves SSH and SFTP to root, with the password of root@pam. It is empty
// if there is no such node.
func (s *Server) SSHAddress(node string) string {
	if n := s.findNode(node); n != nil {
		return n.sshAddress
	}
	return ""
}

// startSSH gives every simulator the same host key. Ports are reused, and a new key would make a client's known_hosts
// refuse the next run.
func (s *Server) startSSH() error {
	seed := sha256.Sum256([]byte("fixpoint sim proxmox"))
	hostKey, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed[:]))
	if err != nil {
		return err
	}
	config := &ssh.ServerConfig{PasswordCallback: func(peer ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		defer s.enter()()
		if peer.User() != "root" || string(password) != s.access.users[rootUser].password {
			return nil, errors.New("permission denied")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(hostKey)
	for _, n := range s.nodes {
		listener, err := listenOnLoopback("127.0.0.1:0")
		if err != nil {
			return err
		}
		context.AfterFunc(s.lifetime, func() { _ = listener.Close() })
		n.sshAddress = listener.Addr().String()
		go func() {
			for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
				go s.serveSSH(n, socket, config)
			}
		}()
	}
	return nil
}

func (s *Server) serveSSH(n *node, socket net.Conn, config *ssh.ServerConfig) {
	defer socket.Close()
	defer context.AfterFunc(s.lifetime, func() { _ = socket.Close() })()
	leave := s.enter()
	online := n.online
	leave()
	if !online {
		return
	}
	_ = socket.SetDeadline(time.Now().Add(2 * time.Minute))
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	_ = socket.SetDeadline(time.Time{})
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if offer.ChannelType() != "session" {
			_ = offer.Reject(ssh.UnknownChannelType, "the simulator serves sessions only")
		} else if channel, requests, err := offer.Accept(); err == nil {
			go s.serveSession(n, channel, requests)
		}
	}
}

func (s *Server) serveSession(n *node, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for request := range requests {
		var payload struct{ Text string }
		_ = ssh.Unmarshal(request.Payload, &payload)
		starts := request.Type == "exec" || request.Type == "subsystem" && payload.Text == "sftp"
		_ = request.Reply(starts || request.Type == "auth-agent-req@openssh.com", nil)
		if !starts {
			continue
		}
		go ssh.DiscardRequests(requests)
		var result commandResult
		if request.Type == "exec" {
			result = s.execute(n.name, payload.Text)
			fmt.Fprint(channel, result.stdout)
			fmt.Fprint(channel.Stderr(), result.stderr)
		} else {
			tree := nodeTree{s, n}
			_ = sftp.NewRequestServer(channel, sftp.Handlers{FileGet: tree, FilePut: tree, FileCmd: tree, FileList: tree}).Serve()
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{result.status}))
		return
	}
}
