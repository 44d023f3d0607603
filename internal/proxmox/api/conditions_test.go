package api

import (
	"errors"
	"fmt"
	"testing"
)

func TestConditionsGoByStatusAndWords(t *testing.T) {
	const locked = "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"
	for _, c := range []struct {
		err       error
		condition *Condition
		want      bool
	}{
		{&Error{Status: 403}, ErrForbidden, true},
		{&TaskError{Status: "403"}, ErrForbidden, false},
		{&Error{Status: 500, Message: locked}, ErrBusy, true},
		{fmt.Errorf("starting: %w", &TaskError{Status: locked}), errVMBusy, true},
		{&Error{Status: 500, Message: "got timeout"}, ErrBusy, false},
		{&Error{Status: 400, Message: "VM 100 already exists"}, ErrIDInUse, true},
		{&Error{Status: 500, Message: "VM 100 already exists"}, ErrIDInUse, false},
		{&TaskError{Status: "unexpected status"}, ErrTaskDied, true},
		{&TaskError{Status: "the job has an unexpected status"}, ErrTaskDied, false},
		{&TaskError{Status: "QEMU exited", Log: []string{`Failed to get "write" lock`}}, ErrImageInUse, true},
		{&TaskError{Status: "QEMU exited", Log: []string{"it does not exist"}}, ErrNotFound, false},
		{errors.New("it does not exist"), ErrNotFound, false},
		{&Error{Status: 500, Message: "anything"}, Saying(), false},
	} {
		if got := errors.Is(c.err, c.condition); got != c.want {
			t.Errorf("%v is %v: %v", c.err, c.condition, got)
		}
	}
}
