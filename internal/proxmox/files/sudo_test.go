package files_test

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"io/fs"
	"net"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/pvetest"
)

// unprivileged is what SFTP shows a user who may not write anywhere.
type unprivileged struct{}

func (unprivileged) Filewrite(*sftp.Request) (io.WriterAt, error) {
	return nil, sftp.ErrSSHFxPermissionDenied
}
func (unprivileged) Filecmd(*sftp.Request) error                   { return sftp.ErrSSHFxPermissionDenied }
func (unprivileged) Fileread(*sftp.Request) (io.ReaderAt, error)   { return nil, fs.ErrNotExist }
func (unprivileged) Filelist(*sftp.Request) (sftp.ListerAt, error) { return nil, fs.ErrNotExist }

// serveUnprivileged serves SSH on loopback, and hands each command with its input to run.
func serveUnprivileged(t *testing.T, run func(command string, input []byte) bool) (port int) {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(signer)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(offer ssh.NewChannel) {
		channel, requests, _ := offer.Accept()
		defer channel.Close()
		request := <-requests
		_ = request.Reply(true, nil)
		if request.Type == "subsystem" {
			var tree unprivileged
			_ = sftp.NewRequestServer(channel, sftp.Handlers{FileGet: tree, FilePut: tree, FileCmd: tree, FileList: tree}).Serve()
			return
		}
		status := struct{ Code uint32 }{1}
		if input, _ := io.ReadAll(channel); run(string(request.Payload[4:]), input) {
			status.Code = 0
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(status))
	}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			if _, offers, _, err := ssh.NewServerConn(socket, config); err == nil {
				for offer := range offers {
					go serve(offer)
				}
			}
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestAUserWhoMayOnlySudoTee(t *testing.T) {
	const volume = "local:snippets/it's$(a).yaml"
	c := pvetest.Start(t, pvesim.Options{})
	port := serveUnprivileged(t, func(command string, input []byte) bool {
		return command == `'sudo' '-n' '/usr/bin/tee' '/var/lib/vz/snippets/it'\''s$(a).yaml'` && c.PutFile("px01", volume, input, false) == nil
	})
	t.Setenv("HOME", t.TempDir())
	c.Block += fmt.Sprintf("ssh {\nusername = \"terraform\"\nnode {\nname = \"px01\"\naddress = \"127.0.0.1\"\nport = %d\n}\n}\n", port)

	body := raw("it's$(a).yaml", "$(b)")
	file := c.New(t, fileType)
	fails(t, file.TryApply(body+`upload_mode = "sftp"`, nil), "permission denied")
	fails(t, file.TryApply(body+`file_mode = "0600"`, nil), "without sudo")
	fails(t, file.TryApply(raw("other.yaml", "x"), nil), "/usr/bin/tee there with sudo")
	holds(t, c, volume, nothing)
	file.Apply(body)
	holds(t, c, volume, "$(b)")
}
