package datacenter

import "testing"

// The API cannot store such a file, but an editor on the node can.
func TestCommentBehindAnEntryMovesAboveIt(t *testing.T) {
	got := rewriteHosts("127.0.0.1\tlocalhost # loop\n  192.0.2.1 a\n", [][]string{{"127.0.0.1", "localhost"}, {"192.0.2.1", "a"}, {"192.0.2.2", "b"}})
	if want := "# loop\n127.0.0.1\tlocalhost\n192.0.2.1 a\n192.0.2.2 b\n"; got != want {
		t.Errorf("the file is %q, not %q", got, want)
	}
}
