package onesim

import (
	"fmt"
	"strings"
)

// token kinds carry the names that the daemon's parsers print in errors.
const (
	tokenEnd        = "$end"
	tokenVariable   = "VARIABLE"
	tokenEqual      = "EQUAL"
	tokenEqualEmpty = "EQUAL_EMPTY"
	tokenComma      = "COMMA"
	tokenOpen       = "OBRACKET"
	tokenClose      = "CBRACKET"
	tokenString     = "STRING"
	tokenCDATAEnd   = "CCDATA"
	tokenLiteral    = "RSTRING"
	tokenEndOfName  = "EOA"
)

const (
	blanks     = " \t"
	whitespace = " \t\n"
	wordBytes  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
)

type token struct{ kind, text string }

// scanner tracks where the last match lay, for error messages.
type scanner struct {
	source     string
	start, end int
}

func (s *scanner) rest() string { return s.source[s.end:] }

func (s *scanner) consume(length int) string {
	s.start, s.end = s.end, s.end+length
	return s.source[s.start:s.end]
}

func (s *scanner) unexpected(t token, expecting string) string {
	return fmt.Sprintf("syntax error, unexpected %s, expecting %s at line %d, columns %d:%d",
		t.kind, expecting, strings.Count(s.source[:s.end], "\n"), s.start+1, s.end+1)
}

// span is the length of the leading run of bytes from a set.
func span(text, set string) int {
	for i := range len(text) {
		if strings.IndexByte(set, text[i]) < 0 {
			return i
		}
	}
	return len(text)
}

// padded is the length of a leading mark with padding on both sides, or 0.
func padded(text, before string, mark byte, after string) int {
	n := span(text, before)
	if n == len(text) || text[n] != mark {
		return 0
	}
	return n + 1 + span(text[n+1:], after)
}

// textScanner splits the text syntax as the daemon's lexer does: the longest
// match wins, and a byte that matches nothing is skipped.
type textScanner struct {
	scanner
	inValue bool
}

func (s *textScanner) next() token {
	for s.rest() != "" {
		match := matchOutsideValue
		if s.inValue {
			match = matchValue
		}
		t, length := match(s.rest())
		s.consume(max(length, 1))
		if t.kind != "" {
			s.inValue = t.kind == tokenEqual
			return t
		}
	}
	return token{kind: tokenEnd}
}

func matchOutsideValue(text string) (token, int) {
	if n := span(text, wordBytes); n > 0 {
		return token{tokenVariable, text[:n]}, n
	}
	if padded(text, blanks, '#', "") > 0 && strings.Contains(text, "\n") {
		return token{}, strings.IndexByte(text, '\n') + 1
	}
	if n := padded(text, blanks, '=', blanks); n > 0 {
		if strings.HasPrefix(text[n:], "\n") {
			return token{kind: tokenEqualEmpty}, n + 1
		}
		return token{kind: tokenEqual}, n
	}
	if n := padded(text, whitespace, ',', whitespace); n > 0 {
		return token{kind: tokenComma}, n
	}
	if n := padded(text, whitespace, ']', whitespace); n > 0 {
		return token{kind: tokenClose}, n
	}
	return token{}, span(text, whitespace)
}

func matchValue(text string) (best token, length int) {
	offer := func(t token, n int) {
		if n > length {
			best, length = t, n
		}
	}
	offer(token{kind: tokenOpen}, padded(text, blanks, '[', whitespace))
	if line, _, _ := strings.Cut(text, "\n"); strings.Contains(line, "]]>") {
		offer(token{kind: tokenCDATAEnd}, len(line))
	}
	if n := quotedLength(text); n > 0 {
		offer(token{tokenString, text[1 : n-1]}, n)
	}
	bare := strings.IndexAny(text, "=# \t\n,[]")
	if bare < 0 {
		bare = len(text)
	}
	offer(token{tokenString, text[:bare]}, bare)
	return best, length
}

// quotedLength runs to the first quote with no backslash before it or, failing
// that, to the last quote. So a value that ends in a backslash swallows what follows.
func quotedLength(text string) int {
	if text[0] != '"' {
		return 0
	}
	length := 0
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			length = i + 1
			if text[i-1] != '\\' {
				break
			}
		}
	}
	return length
}

func parseText(source string) (template, error) {
	s := &textScanner{scanner: scanner{source: source}}
	t := template{}
	for {
		name := s.next()
		if name.kind == tokenEnd {
			return t, nil
		}
		if name.kind != tokenVariable {
			return nil, s.fail(name, tokenEnd)
		}
		a, err := s.attribute()
		if err != nil {
			return nil, err
		}
		t.add(name.text, a)
	}
}

func (s *textScanner) fail(t token, expecting string) error {
	return invalid("Parse error: %s", s.unexpected(t, expecting))
}

func unescapeQuotes(text string) string { return strings.ReplaceAll(text, `\"`, `"`) }

func (s *textScanner) attribute() (attribute, error) {
	if t := s.next(); t.kind == tokenEqualEmpty {
		return attribute{}, nil
	} else if t.kind != tokenEqual {
		return attribute{}, s.fail(t, "EQUAL or EQUAL_EMPTY")
	}
	switch t := s.next(); t.kind {
	case tokenString:
		return attribute{text: unescapeQuotes(t.text)}, nil
	case tokenOpen:
		fields, err := s.vector()
		return attribute{fields: fields}, err
	case tokenCDATAEnd:
		return attribute{}, invalid("Parse error.")
	default:
		return attribute{}, s.fail(t, "OBRACKET or CCDATA or STRING")
	}
}

func (s *textScanner) vector() (vector, error) {
	fields := vector{}
	for {
		name := s.next()
		switch {
		case name.kind == tokenVariable:
		case len(fields) > 0:
			return nil, s.fail(name, tokenVariable)
		case name.kind == tokenClose:
			return fields, nil
		default:
			return nil, s.fail(name, "CBRACKET or VARIABLE")
		}
		if t := s.next(); t.kind != tokenEqual {
			return nil, s.fail(t, tokenEqual)
		}
		value := s.next()
		if value.kind != tokenString {
			return nil, s.fail(value, tokenString)
		}
		key := strings.ToUpper(name.text)
		if _, repeated := fields[key]; !repeated {
			fields[key] = unescapeQuotes(value.text)
		}
		if t := s.next(); t.kind == tokenClose {
			return fields, nil
		} else if t.kind != tokenComma {
			return nil, s.fail(t, "COMMA or CBRACKET")
		}
	}
}
