package classexpr

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Limits on an expression.
const (
	// MaxLength is in bytes.
	MaxLength = 8192
	// MaxDepth counts the parentheses and negations around one class.
	MaxDepth = 64
)

// Error is a mistake at one place in an expression.
type Error struct {
	// Column counts characters from 1.
	Column  int
	Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("column %d: %s", e.Column, e.Problem) }

// Parse reads an expression. Its error is an *Error.
func Parse(text string) (*Expr, error) {
	if len(text) > MaxLength {
		return nil, &Error{MaxLength + 1, fmt.Sprintf("the expression is over the limit of %d bytes", MaxLength)}
	}
	p := parser{text: text}
	expr, err := p.or()
	if err != nil {
		return nil, err
	}
	if !p.atEnd() {
		return nil, p.unexpected("an operator (. or |)")
	}
	return expr, nil
}

// parser consumes only ASCII, so its offset in bytes is also one in characters.
type parser struct {
	text   string
	offset int
	depth  int
}

func (p *parser) or() (*Expr, error)  { return p.series(opOr, p.and, "||", "|") }
func (p *parser) and() (*Expr, error) { return p.series(opAnd, p.operand, ".", "&") }

func (p *parser) series(op operator, next func() (*Expr, error), signs ...string) (*Expr, error) {
	var operands []*Expr
	for more := true; more; more = p.accept(signs...) {
		operand, err := next()
		if err != nil {
			return nil, err
		}
		operands = append(operands, operand)
	}
	if len(operands) == 1 {
		return operands[0], nil
	}
	return &Expr{op: op, operands: operands}, nil
}

func (p *parser) operand() (*Expr, error) {
	if p.depth > MaxDepth {
		return nil, &Error{p.offset, fmt.Sprintf("nested more than %d deep", MaxDepth)}
	}
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.accept("!"):
		operand, err := p.operand()
		if err != nil {
			return nil, err
		}
		return &Expr{op: opNot, operands: []*Expr{operand}}, nil
	case p.accept("("):
		return p.group()
	default:
		return p.class()
	}
}

func (p *parser) group() (*Expr, error) {
	opened := p.offset
	inner, err := p.or()
	switch {
	case err != nil:
		return nil, err
	case p.accept(")"):
		return inner, nil
	case p.atEnd():
		return nil, &Error{opened, "this ( is never closed"}
	default:
		return nil, p.unexpected("an operator (. or |) or )")
	}
}

func (p *parser) class() (*Expr, error) {
	start := p.offset
	for p.offset < len(p.text) && isNameRune(rune(p.text[p.offset])) {
		p.offset++
	}
	if p.offset == start {
		return nil, p.unexpected("a class name")
	}
	return &Expr{class: Ref{Name: p.text[start:p.offset], Column: start + 1}}, nil
}

// accept skips spaces, and then the first of signs that comes next.
func (p *parser) accept(signs ...string) bool {
	rest := strings.TrimLeft(p.text[p.offset:], " \t\r\n")
	p.offset = len(p.text) - len(rest)
	for _, sign := range signs {
		if strings.HasPrefix(rest, sign) {
			p.offset += len(sign)
			return true
		}
	}
	return false
}

func (p *parser) atEnd() bool { return p.offset == len(p.text) }

func (p *parser) unexpected(wanted string) *Error {
	if p.atEnd() {
		return &Error{p.offset + 1, "expected " + wanted + ", but the expression ends"}
	}
	found, _ := utf8.DecodeRuneInString(p.text[p.offset:])
	problem := fmt.Sprintf("expected %s, but found %q", wanted, found)
	switch found {
	case '-':
		problem += "; in a class name, write _ for -"
	case '&':
		problem += "; AND is a single . or & between two classes"
	}
	return &Error{p.offset + 1, problem}
}

func isNameRune(r rune) bool {
	return r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
}

// Canonify makes a class name of any text, with _ for each character that a name cannot hold.
func Canonify(text string) string {
	return strings.Map(func(r rune) rune {
		if isNameRune(r) {
			return r
		}
		return '_'
	}, text)
}
