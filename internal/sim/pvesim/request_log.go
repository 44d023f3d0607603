package pvesim

import (
	"fmt"
	"os"
	"strings"
)

// RequestLogVariable names a directory in which every simulator notes the calls that it gets, for tools/requestcheck.
const RequestLogVariable = "FIXPOINT_REQUEST_LOG"

// requestLog has a line for each distinct call: release, method, path and the parameters' names, separated by tabs.
// Values can be secrets, and are left out. The zero value notes nothing.
type requestLog struct {
	file *os.File
	seen map[string]bool
}

func openRequestLog() (requestLog, error) {
	dir := os.Getenv(RequestLogVariable)
	if dir == "" {
		return requestLog{}, nil
	}
	file, err := os.CreateTemp(dir, "requests-*.tsv")
	if err != nil {
		return requestLog{}, fmt.Errorf("%s: %w", RequestLogVariable, err)
	}
	return requestLog{file, map[string]bool{}}, nil
}

var onOneLine = strings.NewReplacer("\t", " ", "\r", " ", "\n", " ")

// note writes at once, because a simulator of the command line may be killed. The server must be locked.
func (l requestLog) note(release int, method, path string, given arguments) error {
	if l.file == nil {
		return nil
	}
	line := fmt.Sprintf("%d\t%s\t%s\t%s\n", release, method, onOneLine.Replace(path), onOneLine.Replace(strings.Join(sortedKeys(given), ",")))
	if l.seen[line] {
		return nil
	}
	l.seen[line] = true
	_, err := l.file.WriteString(line)
	return err
}

func (l requestLog) close() {
	if l.file != nil {
		_ = l.file.Close()
	}
}
