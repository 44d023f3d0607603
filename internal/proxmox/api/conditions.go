package api

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Condition is a kind of failure of a call or a task, to test for with errors.Is. The server has no error codes, so
// most go by its words.
type Condition struct {
	// statuses, if there are any, are those that a call must have failed with.
	statuses []int
	// phrases, if there are any, are those of which the server must have said one. A "*" stands for any text.
	phrases []string
	// whole has a phrase be all that a task says, and inLog lets it be in the end of the task's log.
	whole, inLog bool
}

// Saying is the condition in which the server says one of the phrases.
func Saying(phrases ...string) *Condition { return &Condition{phrases: append([]string{}, phrases...)} }

// With limits the condition to calls that have failed with one of the statuses.
func (c *Condition) With(statuses ...int) *Condition {
	return &Condition{statuses: statuses, phrases: c.phrases}
}

func status(code int) *Condition { return &Condition{statuses: []int{code}} }

// statusNodeUnreachable is what a node answers when it cannot pass a call on to another.
const statusNodeUnreachable = 595

var rootOnly = regexp.MustCompile(`(?i)only root|only allowed for root@pam|user != root@pam`)

// Conditions of any call.
var (
	ErrUnauthorized    = status(http.StatusUnauthorized)
	ErrForbidden       = status(http.StatusForbidden)
	ErrNotImplemented  = status(http.StatusNotImplemented)
	ErrNodeUnreachable = status(statusNodeUnreachable)
	ErrNotFound        = Saying("does not exist")
	ErrExists          = Saying("already")
	// ErrModified is a write whose digest is out of date.
	ErrModified = Saying("detected modified configuration", "checksum mismatch", "checksum missmatch") //nolint:misspell // So up to 8.2.
	// ErrBusy is a wait for a lock that the server gave up. The call may be repeated unless it allocates several
	// volumes: each takes its storage's lock anew, and the earlier ones stay.
	ErrBusy = Saying("got lock request timeout", "can't lock file*got timeout")
	// ErrNoWorker is a task that a busy server failed to start. None of its work is done.
	ErrNoWorker = Saying("start worker failed")
	// ErrTaskDied is a task whose process ended without a verdict, and so without undoing anything.
	ErrTaskDied = &Condition{phrases: []string{"unexpected status"}, whole: true}
)

// Conditions of guests.
var (
	ErrIDInUse = Saying("already exists").With(http.StatusBadRequest)
	// ErrIDTaken is a creation that lost its id. A clone looks only on its own node, and then trips over the cluster's file system.
	ErrIDTaken      = Saying("config file already exists", "already exists on node", "already exists in cluster", ".conf' failed: File exists")
	ErrLocked       = Saying("is locked")
	ErrSourceLocked = Saying("is locked (disk)")
	ErrLocalStorage = Saying("uses local storage", "non-shared storage", "is not available on node")
	ErrNotRunning   = Saying("VM * is not running")
	ErrNotPlugged   = Saying("hotplug problem", "unable to hotplug")
	ErrLargeEnough  = Saying("already at specified size", "unable to shrink disk size", "shrinking disks is not supported")
	ErrHasSnapshots = Saying("with snapshots and delete the source")
	ErrPoolAsAsked  = Saying("already a pool member", "is not a pool member")
	// ErrImageInUse is a start that found its images still held by a QEMU that has just ended. It has not run the guest.
	ErrImageInUse = &Condition{phrases: []string{`Failed to get "write" lock`}, inLog: true}

	errVMBusy = Saying("can't lock file*/var/lock/qemu-server/*got timeout")
	// errVMVanished fails a node's listing, or a VM's status, if another of its VMs is deleted or migrated meanwhile.
	errVMVanished = Saying("unable to find configuration file", ".conf' does not exist")
)

// Conditions of storages and the cluster.
var (
	ErrNoStorage     = Saying("storage '*' does not exist")
	ErrNoVolume      = Saying("volume_size_info", "no such", "does not exist", "Failed to find", "No such file").With(http.StatusInternalServerError)
	ErrNoFile        = Saying("volume_size_info on", "unable to parse directory volume name")
	ErrEmptyFile     = Saying("failed - no size", "has size zero")
	ErrNoPrivilege   = Saying("missing privileges")
	ErrFileExists    = Saying("refusing to override existing file")
	ErrWrongChecksum = Saying("checksum mismatch")
	// ErrNoURL is a web server that cannot be reached, or that says it has no such file.
	ErrNoURL      = Saying("server response: '404", "server response: '410", "server response: '500 Can't connect", "server response: '500 *connection refused")
	ErrDownload   = Saying("download failed")
	ErrNoPurge    = Saying("purge")
	ErrNoHAGroups = Saying("migrated to rules")
	// ErrReloading is how ifreload ends while another one runs.
	ErrReloading = Saying("exit code 89")

	errNoConfirmation = Saying("confirmation-password: property is not defined")
	// errVolumeVanished fails a storage's listing if one of its volumes is deleted or renamed meanwhile.
	errVolumeVanished = Saying("qemu-img: Could not open*No such file or directory")
)

func (c *Condition) Error() string { return fmt.Sprint(c.statuses, c.phrases) }

// Matches is errors.Is as a predicate.
func (c *Condition) Matches(err error) bool { return errors.Is(err, c) }

func (c *Condition) holds(status int, words string) bool {
	says := func(phrase string) (found bool) {
		rest := words
		for part := range strings.SplitSeq(phrase, "*") {
			if _, rest, found = strings.Cut(rest, part); !found {
				break
			}
		}
		return found && (!c.whole || words == phrase)
	}
	return (c.statuses == nil || slices.Contains(c.statuses, status)) && (c.phrases == nil || slices.ContainsFunc(c.phrases, says))
}

func (e *Error) Is(target error) bool {
	condition, ok := target.(*Condition)
	return ok && condition.holds(e.Status, e.Message)
}

func (e *TaskError) Is(target error) bool {
	condition, ok := target.(*Condition)
	if ok && condition.inLog {
		return condition.holds(0, e.Error())
	}
	return ok && condition.holds(0, e.Status)
}
