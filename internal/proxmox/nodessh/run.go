package nodessh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/ssh/agent"
)

const keptStderr = 2048

// Run runs a program and returns its output. The node's shell sees each argument as one literal word. An error names
// the program but not its arguments, and wraps an *ssh.ExitError if the program ran.
func (c *Conn) Run(ctx context.Context, argv ...string) (stdout string, err error) {
	var output strings.Builder
	err = c.run(ctx, nil, &output, argv)
	return output.String(), err
}

// Feed is Run for a program that reads input, and whose output is of no interest.
func (c *Conn) Feed(ctx context.Context, input io.Reader, argv ...string) error {
	return c.run(ctx, input, io.Discard, argv)
}

func (c *Conn) run(ctx context.Context, input io.Reader, output io.Writer, argv []string) (err error) {
	if len(argv) == 0 {
		return errors.New("SSH: no command to run")
	}
	defer func() { err = c.failure(ctx, "running "+argv[0], err) }()
	words := make([]string, len(argv))
	for i, argument := range argv {
		if strings.ContainsRune(argument, 0) {
			return fmt.Errorf("argument %d contains a NUL byte", i)
		}
		words[i] = quote(argument)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	session, err := c.client.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	if c.forwardsAgent {
		if err := agent.RequestAgentForwarding(session); err != nil {
			return err
		}
	}
	var stderr tail
	session.Stdin, session.Stdout, session.Stderr = input, output, &stderr
	err = session.Run(strings.Join(words, " "))
	if complaint := strings.TrimSpace(string(stderr)); err != nil && complaint != "" {
		err = fmt.Errorf("%w: %s", err, strings.ToValidUTF8(complaint, ""))
	}
	return err
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-keptStderr):]
	return len(data), nil
}
