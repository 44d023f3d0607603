package nodessh

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// knownHostsLock keeps connections that start together from recording one host twice, or reading half a line.
var knownHostsLock sync.Mutex

type knownHosts struct {
	path   string
	atOpen *knownhosts.HostKeyDB
}

func openKnownHosts(path string) (*knownHosts, error) {
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("finding known_hosts: %w", err)
		}
		path = filepath.Join(home, ".ssh", "known_hosts")
	}
	knownHostsLock.Lock()
	defer knownHostsLock.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	keys, err := readKeys(path)
	return &knownHosts{path, keys}, err
}

// readKeys skips a byte order mark, behind which the first host would be unknown and any key of it accepted. The
// library reads only files.
func readKeys(path string) (*knownhosts.HostKeyDB, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, marked := bytes.CutPrefix(text, []byte("\ufeff"))
	if !marked {
		return knownhosts.NewDB(path)
	}
	plain, err := os.CreateTemp("", "fixpoint-known-hosts-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(plain.Name())
	_, err = plain.Write(text)
	if err = errors.Join(err, plain.Close()); err != nil {
		return nil, err
	}
	return knownhosts.NewDB(plain.Name())
}

func (k *knownHosts) check(address string, key ssh.PublicKey) error {
	knownHostsLock.Lock()
	defer knownHostsLock.Unlock()
	keys, err := readKeys(k.path)
	if err != nil {
		return err
	}
	// The name decides. Behind a proxy, the peer's address is not the host's.
	switch err := keys.HostKeyCallback()(address, &net.TCPAddr{}, key); {
	case knownhosts.IsHostUnknown(err):
		return k.record(address, key)
	case knownhosts.IsHostKeyChanged(err):
		return fmt.Errorf("the host key has changed to %s, so this may be another machine; if the node was reinstalled, "+
			"remove its old key with: ssh-keygen -f %s -R %s", ssh.FingerprintSHA256(key), quote(k.path), quote(knownhosts.Normalize(address)))
	default:
		return err
	}
}

func (k *knownHosts) record(address string, key ssh.PublicKey) error {
	old, err := os.ReadFile(k.path)
	if err != nil {
		return err
	}
	line := knownhosts.Line([]string{address}, key) + "\n"
	if len(old) > 0 && !strings.HasSuffix(string(old), "\n") {
		line = "\n" + line
	}
	file, err := os.OpenFile(k.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return fmt.Errorf("recording the host key: %w", err)
	}
	defer file.Close()
	_, err = file.WriteString(line)
	return err
}
