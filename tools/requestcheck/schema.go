package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

type endpoint struct {
	Method, Path string
	Parameters   struct {
		Properties map[string]json.RawMessage
	}
	pattern *regexp.Regexp
}

type schema []endpoint

var (
	placeholder = regexp.MustCompile(`\{[^{}]+\}`)
	// The server gives these two the whole rest of the path, slashes included.
	takesTheRest = strings.NewReplacer("{volume}", ".+", "{cidr}", ".+")
	index        = regexp.MustCompile(`\d+$`)
)

func loadSchema(dir, release string) (schema, error) {
	pattern := "api-" + release + ".*.jsonl"
	files, _ := fs.Glob(os.DirFS(dir), pattern)
	if len(files) != 1 {
		return nil, fmt.Errorf("%s must have one %s, and has %d", dir, pattern, len(files))
	}
	text, err := fs.ReadFile(os.DirFS(dir), files[0])
	if err != nil {
		return nil, err
	}
	var all schema
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var e endpoint
		if err = decoder.Decode(&e); err == nil {
			e.pattern, err = regexp.Compile("^" + placeholder.ReplaceAllString(takesTheRest.Replace(e.Path), "[^/]+") + "$")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", files[0], err)
		}
		all = append(all, e)
	}
	// A fixed segment wins over a placeholder.
	slices.SortStableFunc(all, func(a, b endpoint) int { return strings.Count(a.Path, "{") - strings.Count(b.Path, "{") })
	return all, nil
}

// faults lists what the schema has against a request.
func (s schema) faults(method, path string, names []string) []string {
	i := slices.IndexFunc(s, func(e endpoint) bool { return e.Method == method && e.pattern.MatchString(path) })
	if i < 0 {
		return []string{method + " " + path + ": no such call"}
	}
	var faults []string
	for _, name := range names {
		_, plain := s[i].Parameters.Properties[name]
		if _, numbered := s[i].Parameters.Properties[index.ReplaceAllString(name, "[n]")]; !plain && !numbered {
			faults = append(faults, method+" "+s[i].Path+": no parameter "+name)
		}
	}
	return faults
}
