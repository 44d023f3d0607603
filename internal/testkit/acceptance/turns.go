package acceptance

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// The tests of several packages are several processes, so they take turns on a server through lock files.
const lockPoll = 100 * time.Millisecond

func (s *Server) lockFile(name string) *flock.Flock {
	return flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("fixpoint-acceptance-%08x-%s", crc32.ChecksumIEEE([]byte(s.Endpoint)), name)))
}

func keep(t testing.TB, lock *flock.Flock, err error) {
	t.Helper()
	if Interrupted().Err() != nil {
		_ = lock.Close()
		t.Skip("the run was interrupted")
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = lock.Close() })
}

// Alone waits until no other test uses the server, and keeps it so until this one ends.
func (s *Server) Alone(t testing.TB) {
	t.Helper()
	lock := s.lockFile("all")
	_, err := lock.TryLockContext(Interrupted(), lockPoll)
	keep(t, lock, err)
}

// Share waits for one of so many seats on the server, and returns its number, counted from 0.
func (s *Server) Share(t testing.TB, seats int) int {
	t.Helper()
	all := s.lockFile("all")
	_, err := all.TryRLockContext(Interrupted(), lockPoll)
	keep(t, all, err)
	for seat := 0; ; seat = (seat + 1) % seats {
		lock := s.lockFile(fmt.Sprint(seat))
		if taken, err := lock.TryLock(); taken || err != nil || Interrupted().Err() != nil {
			keep(t, lock, err)
			return seat
		}
		time.Sleep(lockPoll / time.Duration(seats))
	}
}
