package onesim

import (
	"errors"
	"fmt"
)

// The daemon's result codes.
const (
	CodeAuthentication = 256
	CodeAuthorization  = 512
	CodeNoSuchObject   = 1024
	CodeAction         = 2048
	CodeAPI            = 4096
	CodeInternal       = 8192
	CodeAllocate       = 16384
)

// The XML-RPC library's fault codes.
const (
	FaultInternal      = -500
	FaultParameter     = -501
	FaultParse         = -503
	FaultUnknownMethod = -506
)

// Error is a failed result or, when Code is negative, an XML-RPC fault.
type Error struct {
	Code    int
	Message string
	// ID is the missing object's id, or -1.
	ID int
}

func (e *Error) Error() string { return e.Message }

// in prefixes a result's message with the method, as the daemon does.
func (e *Error) in(method string) *Error {
	if e.Code < 0 {
		return e
	}
	return &Error{Code: e.Code, Message: "[" + method + "] " + e.Message, ID: e.ID}
}

func failure(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), ID: -1}
}

func invalid(format string, args ...any) error { return failure(CodeInternal, format, args...) }

func refused(format string, args ...any) error { return failure(CodeAction, format, args...) }

func unknownMethod(method string) error {
	return failure(FaultUnknownMethod, "Method '%s' not defined", method)
}

func asError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return failure(CodeInternal, "%v", err)
}

// recode reports bad input under the code and prefix of the calling method.
// Missing objects and denials keep theirs.
func recode(err error, code int, prefix string) error {
	if err == nil {
		return nil
	}
	if e := asError(err); e.Code == CodeInternal || e.Code == CodeAction {
		return failure(code, "%s%s", prefix, e.Message)
	}
	return err
}
