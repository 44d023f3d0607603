package nodessh

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"fixpoint/internal/sim/pvesim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func newKey() (key ed25519.PrivateKey, text string, public ssh.PublicKey) {
	_, key, _ = ed25519.GenerateKey(nil)
	return key, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))), must(ssh.NewPublicKey(key.Public()))
}

// serve handles each connection to a new listener, and returns its address.
func serve(t *testing.T, network, address string, handle func(net.Conn)) string {
	listener := must(new(net.ListenConfig).Listen(t.Context(), network, address))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer socket.Close()
				handle(socket)
			}()
		}
	}()
	return listener.Addr().String()
}

func dial(t *testing.T, config Config, address string) *Conn {
	t.Helper()
	conn, err := Dial(t.Context(), config, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

// openSSH serves the current user with the real OpenSSH server, one process for each connection.
func openSSH(t *testing.T, authorized ssh.PublicKey) string {
	const sshd = "/usr/sbin/sshd"
	if _, err := os.Stat(sshd); err != nil {
		t.Skip("needs the OpenSSH server: ", err)
	}
	if os.Geteuid() == 0 {
		// As root it insists on this empty directory, which its service would make.
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			t.Skip("the OpenSSH server cannot start: ", err)
		}
	}
	dir := t.TempDir()
	_, hostKey, _ := newKey()
	config := put(t, dir+"/config", fmt.Sprintf("HostKey %s\nAuthorizedKeysFile %s\nStrictModes no\nUsePAM no\nSubsystem sftp internal-sftp\n",
		put(t, dir+"/host", hostKey), put(t, dir+"/authorized", string(ssh.MarshalAuthorizedKey(authorized)))))
	return serve(t, "tcp", "127.0.0.1:0", func(socket net.Conn) {
		file := must(socket.(*net.TCPConn).File())
		defer file.Close()
		server := exec.CommandContext(t.Context(), sshd, "-i", "-f", config)
		server.Stdin, server.Stdout = file, file
		_ = server.Run()
	})
}

func TestOpenSSH(t *testing.T) {
	key, text, public := newKey()
	address, dir, ctx := openSSH(t, public), t.TempDir(), t.Context()
	config := Config{Username: must(user.Current()).Username, KnownHosts: dir + "/new/known_hosts"}
	config.PrivateKey = "  " + strings.ReplaceAll(text, "\n", " \r\n\r\n  ")
	conn := dial(t, config, address)

	t.Run("arguments stay text", func(t *testing.T) {
		words := []string{"a b", "", "it's", `"$HOME" \`, "`id`; $(id) | *", "two\nlines", "-n", "ü"}
		got := must(conn.Run(ctx, append([]string{"printf", "<%s>"}, words...)...))
		if want := "<" + strings.Join(words, "><") + ">"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		_, err := conn.Run(ctx, "echo", "a\x00b")
		wantError(t, err, "NUL")
	})
	t.Run("a failure shows the end of stderr and no argument", func(t *testing.T) {
		_, err := conn.Run(ctx, "sh", "-c", "seq 5000 >&2; exit 3", "hunter2")
		wantError(t, err, "4999\n5000")
		if exit, ok := errors.AsType[*ssh.ExitError](err); !ok || exit.ExitStatus() != 3 || len(err.Error()) > 3000 || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("files", func(t *testing.T) {
		name, content := dir+"/a b/c/$(x)'.sh", bytes.Repeat([]byte("0123456789"), 300_000)
		for _, version := range [][]byte{nil, content} {
			if err := conn.WriteFile(ctx, name, bytes.NewReader(version), 0o750); err != nil {
				t.Fatal(err)
			}
		}
		if mode := must(os.Stat(name)).Mode(); mode != 0o750 {
			t.Errorf("the mode is %v", mode)
		}
		put(t, filepath.Join(filepath.Dir(name), temporaryPrefix(name)+"KILLED.tmp"), "half")
		cutShort := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
		wantError(t, conn.WriteFile(ctx, name, cutShort, 0), "ended early")
		cancelled, cancel := context.WithCancel(ctx)
		if err := conn.WriteFile(cancelled, name, endless(cancel), 0); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled write gave %v", err)
		}
		if !bytes.Equal(must(conn.ReadFile(ctx, name)), content) || len(must(os.ReadDir(filepath.Dir(name)))) != 1 {
			t.Error("the failed writes changed the file or left another")
		}
		if _, err := conn.ReadFile(ctx, dir+"/missing"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing file gave %v", err)
		}
	})
	t.Run("agent", func(t *testing.T) {
		keyring := agent.NewKeyring()
		for range 8 {
			other, _, _ := newKey()
			_ = keyring.Add(agent.AddedKey{PrivateKey: other})
		}
		config := config
		config.Agent, config.AgentForwarding = true, true
		config.AgentSocket = serve(t, "unix", dir+"/agent", func(socket net.Conn) { _ = agent.ServeAgent(keyring, socket) })
		dial(t, config, address) // the agent's keys use up the tries, and the private key still gets its turn

		_ = keyring.RemoveAll()
		_ = keyring.Add(agent.AddedKey{PrivateKey: key, Comment: "forwarded"})
		config.PrivateKey = ""
		if listed := must(dial(t, config, address).Run(ctx, "ssh-add", "-l")); !strings.Contains(listed, "forwarded") {
			t.Errorf("the node sees the keys %q", listed)
		}
	})
	t.Run("a command ends with its context", func(t *testing.T) {
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		if _, err := conn.Run(brief, "sleep", "5"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

// endless is a reader that calls itself at each read.
type endless func()

func (e endless) Read(buffer []byte) (int, error) {
	e()
	return len(buffer), nil
}

func simulatedNode(t *testing.T) (Config, string) {
	server := must(pvesim.Start(pvesim.Options{}))
	t.Cleanup(server.Close)
	return Config{Username: "root", Password: server.Login().Password, KnownHosts: t.TempDir() + "/known_hosts"}, server.SSHAddress("px01")
}

func TestHostKeys(t *testing.T) {
	config, address := simulatedNode(t)
	_, _, other := newKey()
	put(t, config.KnownHosts, knownhosts.Line([]string{"elsewhere"}, other)) // no final newline
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { _ = must(Dial(t.Context(), config, address)).Close() })
	}
	group.Wait()
	if recorded := string(must(os.ReadFile(config.KnownHosts))); strings.Count(recorded, "\n") != 2 || !strings.Contains(recorded, "\n[127.0.0.1]:") {
		t.Errorf("known_hosts holds %q", recorded)
	}
	for _, saved := range []string{"%s", "\ufeff%s \r\n\r\n", "\ufeff# nodes\r\n\r\n%s\r\n"} {
		put(t, config.KnownHosts, fmt.Sprintf(saved, knownhosts.Line([]string{address}, other)))
		_, err := Dial(t.Context(), config, address)
		wantError(t, err, "the host key has changed")
	}
}

func TestLoginFailures(t *testing.T) {
	good, address := simulatedNode(t)
	for want, config := range map[string]Config{
		"no user name":               {Password: "hunter2"},
		"no password, private key":   {Username: "root"},
		"with the password":          {Username: "root", Password: "hunter2"},
		"must be the text of a PEM":  {Username: "root", PrivateKey: "hunter2"},
		"cannot reach the SSH agent": {Username: "root", Agent: true, AgentSocket: t.TempDir() + "/none"},
	} {
		config.KnownHosts = good.KnownHosts
		_, err := Dial(t.Context(), config, address)
		if wantError(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret shows in %v", err)
		}
	}
	silent := serve(t, "tcp", "127.0.0.1:0", func(socket net.Conn) { _, _ = io.Copy(io.Discard, socket) })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Dial(ctx, good, silent); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent server gave %v", err)
	}
}

func TestSocks5(t *testing.T) {
	config, address := simulatedNode(t)
	asked := make(chan string, 1)
	config.Socks5Username, config.Socks5Password = "user", "secret"
	config.Socks5Server = serve(t, "tcp", "127.0.0.1:0", func(client net.Conn) {
		read := func(count byte) []byte {
			data := make([]byte, count)
			_, _ = io.ReadFull(client, data)
			return data
		}
		read(read(2)[1])
		_, _ = client.Write([]byte{5, 2})
		name, password := read(read(2)[1]), read(read(1)[0])
		_, _ = client.Write([]byte{1, 0})
		asked <- fmt.Sprintf("%s:%s@%s:%d", name, password, read(read(5)[4]), binary.BigEndian.Uint16(read(2)))
		node := must(new(net.Dialer).DialContext(t.Context(), "tcp", address))
		defer node.Close()
		_, _ = client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		go func() { _, _ = io.Copy(client, node) }()
		_, _ = io.Copy(node, client)
	})
	dial(t, config, "node.invalid:22")
	if got := <-asked; got != "user:secret@node.invalid:22" {
		t.Errorf("the proxy was asked for %s", got)
	}
}
