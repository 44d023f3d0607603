package onesim

import (
	"path"
	"regexp"
	"strings"
)

var requirementToken = regexp.MustCompile(`"[^"]*"|!=|@>|[\w./*-]+|\S`)

// requirement evaluates an expression such as ID="0" | !(NAME = "big*").
type requirement struct {
	tokens []string
	fact   func(name string) string
	bad    bool
}

// satisfies is true for an empty expression and false for a malformed one.
func satisfies(expression string, fact func(string) string) bool {
	q := &requirement{tokens: requirementToken.FindAllString(expression, -1), fact: fact}
	return len(q.tokens) == 0 || q.expression() && len(q.tokens) == 0 && !q.bad
}

func (q *requirement) take() string {
	if len(q.tokens) == 0 {
		q.bad = true
		return ""
	}
	next := q.tokens[0]
	q.tokens = q.tokens[1:]
	return next
}

// expression gives & and | the same precedence, as the scheduler does.
func (q *requirement) expression() bool {
	result := q.term()
	for len(q.tokens) > 0 && (q.tokens[0] == "&" || q.tokens[0] == "|") {
		operator, right := q.take(), q.term()
		result = operator == "&" && result && right || operator == "|" && (result || right)
	}
	return result
}

func (q *requirement) term() bool {
	name := q.take()
	switch name {
	case "!":
		return !q.term()
	case "(":
		result := q.expression()
		q.bad = q.take() != ")" || q.bad
		return result
	}
	actual, operator, wanted := q.fact(strings.Trim(name, `"`)), q.take(), strings.Trim(q.take(), `"`)
	matches, _ := path.Match(wanted, actual)
	left, leftIsNumber := decimal(actual)
	right, _ := decimal(wanted)
	switch operator {
	case "=":
		return matches && actual != ""
	case "!=":
		return !matches && actual != ""
	case "<":
		return leftIsNumber && left < right
	case ">":
		return leftIsNumber && left > right
	case "@>":
		return parseIDs(actual)[number(wanted)]
	}
	q.bad = true
	return false
}
