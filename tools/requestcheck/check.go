package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type report struct {
	requests, excused int
	faults            []string
}

func check(logDir, schemaDir string) (report, error) {
	lines, err := readLog(logDir)
	if err != nil {
		return report{}, err
	}
	schemas, found := map[string]schema{}, map[string]bool{}
	for _, line := range lines {
		fields := strings.Split(line, "\t")
		if len(fields) != 4 {
			return report{}, fmt.Errorf("%s: %q is not a release, a method, a path and names", logDir, line)
		}
		release := fields[0]
		if schemas[release] == nil {
			if schemas[release], err = loadSchema(schemaDir, release); err != nil {
				return report{}, err
			}
		}
		names := strings.FieldsFunc(fields[3], func(r rune) bool { return r == ',' })
		for _, fault := range schemas[release].faults(fields[1], fields[2], names) {
			found[release+" "+fault] = true
		}
	}
	faults := slices.DeleteFunc(slices.Sorted(maps.Keys(found)), func(fault string) bool { return slices.Contains(exceptions, fault) })
	return report{len(lines), len(found) - len(faults), faults}, nil
}

// readLog returns the distinct lines of all files.
func readLog(dir string) ([]string, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	lines := map[string]bool{}
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			lines[strings.TrimRight(line, "\r\n")] = true
		}
	}
	if delete(lines, ""); len(lines) == 0 {
		return nil, fmt.Errorf("%s has no requests: run the tests with FIXPOINT_REQUEST_LOG set to its absolute path", dir)
	}
	return slices.Sorted(maps.Keys(lines)), nil
}
