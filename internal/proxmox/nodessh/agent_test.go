package nodessh

import "testing"

func TestAgentAddressesThatAreNamedPipes(t *testing.T) {
	for address, want := range map[string]bool{
		`\\.\pipe\openssh-ssh-agent`: true, "//./PIPE/pageant.me": true, `C:\Users\me\agent.sock`: false, "/run/pipe/agent": false, "": false,
	} {
		if name, isPipe := pipeName(address); isPipe != want || isPipe && name[:4] != `\\.\` {
			t.Errorf("%s is the pipe %s: %v", address, name, isPipe)
		}
	}
}
