package guest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/wait"
)

// A claim is the mark of a guest that is being created. When the server's answer is lost, it is the only proof that
// the guest under an id is ours: another client may have been given the same id, and may even share our login. When
// the apply is killed, it tells the next one what the guest was for, and whether its maker still runs.

// heartbeatInterval is how often an apply that only waits alters its claim, to show other machines that it is alive.
const heartbeatInterval = 10 * time.Second

// creator is the provider that has made a claim, and the CLI that started it.
type creator struct {
	machine       string
	provider, cli int
}

var thisCreator = sync.OnceValue(func() creator {
	// Where a system has the last two, they tell apart containers with one host name.
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	processes, _ := os.Readlink("/proc/self/ns/pid")
	return creator{shortHash(host, string(boot), processes), os.Getpid(), plugin.CLIProcess}
})

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:6])
}

func newClaim(purpose string) string {
	m := thisCreator()
	return fmt.Sprintf("%s%s/%s/%d/%d/%s", claimPrefix, purpose, m.machine, m.provider, m.cli, rand.Text())
}

func parseClaim(mark string) (purpose string, m creator) {
	parts := strings.Split(strings.TrimPrefix(mark, claimPrefix), "/")
	if !isClaim(mark) || len(parts) < 5 {
		return "", m
	}
	m.machine = parts[1]
	m.provider, _ = strconv.Atoi(parts[2])
	m.cli, _ = strconv.Atoi(parts[3])
	return parts[0], m
}

// purpose stands for the resource, whose address a provider is not told: its name, or else all that it states.
func (j *job) purpose() string {
	if name := j.Intent.Get(j.nameKey); name != "" {
		return shortHash(name)
	}
	var stated []string
	for _, address := range model.Sorted(j.Intent.Settings) {
		if field := j.Kind.Model.Field(address); !field.Secret && (field.OnServer() || field.CloneSource) {
			stated = append(stated, string(address), j.Intent.Get(address))
		}
	}
	for _, slot := range model.Sorted(j.Intent.Devices) {
		stated = append(stated, string(slot), string(j.Intent.Devices[slot]))
	}
	return shortHash(stated...)
}

// runs is for a maker on this machine. This process is left out: its session knows what it is making.
func (m creator) runs() bool {
	return m.provider != os.Getpid() && processRuns(m.provider) && processRuns(m.cli)
}

func processRuns(id int) bool {
	process, err := os.FindProcess(id)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // It only frees a handle.
	return runtime.GOOS == "windows" || !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

func (j *job) sendHeartbeat(ctx context.Context) {
	if mark := j.now.Facts[factMark]; j.Completing && isClaim(mark) {
		claim, _, _ := strings.Cut(mark, "+")
		_ = j.setMark(ctx, claim+"+"+strconv.FormatInt(time.Now().Unix(), 10)) // The guest is no worse for a failure.
	}
}

// giveUpClaim is for a guest whose creation has failed, and that reaches state all the same.
func (j *job) giveUpClaim(ctx context.Context) {
	ctx, cancel := wait.Afterwards(ctx)
	defer cancel()
	if j.reload(ctx) == nil && j.claim != "" && j.now.Facts[factMark] == j.claim && j.now.Get("lock") == "" {
		j.Next.Facts.Set(factClaim, "")
		_ = j.unmark(ctx) // The guest is about to be replaced in any case.
	}
}
