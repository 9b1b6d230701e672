package rule

import (
	"fmt"
	"regexp"
	"strings"
)

// PatternRemedy goes with an error of Value.Pattern.
const PatternRemedy = `write .* for any text, and \ before any of .[]()*+?{}|^$ that stands for itself`

// Pattern is a policy's extended regular expression. It prefers the leftmost, longest match.
type Pattern struct{ *regexp.Regexp }

// MatchesWhole reports whether the pattern matches all of text.
func (p Pattern) MatchesWhole(text string) bool {
	at := p.FindStringIndex(text)
	return at != nil && at[0] == 0 && at[1] == len(text)
}

// Pattern compiles the value. What came from the host stands for itself, and a dot matches a line
// end too, so that a file cannot hide behind one in its name.
func (v Value) Pattern() (Pattern, error) {
	var source strings.Builder
	done := 0
	for _, data := range v.Data {
		source.WriteString(fromPOSIX(v.Text[done:data.Start]) + regexp.QuoteMeta(v.Text[data.Start:data.End]))
		done = data.End
	}
	source.WriteString(fromPOSIX(v.Text[done:]))
	compiled, err := regexp.Compile("(?s)" + quoteUnopened(source.String()))
	if err != nil {
		why := strings.NewReplacer("error parsing regexp: ", "", "`(?s)", "`").Replace(err.Error())
		return Pattern{}, fmt.Errorf("%q is not a regular expression: %s", v.Text, why)
	}
	compiled.Longest()
	return Pattern{compiled}, nil
}

// fromPOSIX respells what the C library reads otherwise than package regexp.
func fromPOSIX(text string) string {
	if !strings.ContainsAny(text, `\{`) {
		return text
	}
	return strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\<`, `\b`, `\>`, `\b`, `{,`, `{0,`).Replace(text)
}

// quoteUnopened escapes each ")" that closes no group, since POSIX takes that for itself.
func quoteUnopened(source string) string {
	if !strings.Contains(source, ")") {
		return source
	}
	open := 0
	// An escape or a bracket expression is one token, so that its parentheses do not count.
	tokens := regexp.MustCompile(`(?s)\\.|\[\^?\]?(\[:\w+:\]|\\.|[^\]])*\]|[()]`)
	return tokens.ReplaceAllStringFunc(source, func(token string) string {
		switch {
		case token == "(":
			open++
		case token == ")" && open == 0:
			return `\)`
		case token == ")":
			open--
		}
		return token
	})
}

// Pattern is Value.Pattern with the mistake recorded. It then gives one that matches nothing.
func (r *Reader) Pattern(v Value) Pattern {
	pattern, err := v.Pattern()
	if err != nil {
		r.Fail(v, err.Error(), PatternRemedy)
		return Pattern{regexp.MustCompile(`^\b\B`)}
	}
	return pattern
}
