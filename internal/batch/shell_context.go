package batch

import (
	"slices"
	"strings"
)

// What can be open in shell text, besides the quotes and the parenthesis, which stand for themselves.
const (
	inComment         = '#'
	inArithmetic      = 'A' // the second parenthesis of ((
	inDocument        = 'D' // the body of <<END
	inLiteralDocument = 'L' // the body of <<'END'
)

// A shellContext follows shell text letter by letter, to tell how a value must be quoted there.
type shellContext struct {
	open      []byte
	previous  byte // 0 at the start
	isEscaped bool
	arrows    int // how many < have just been read

	header    *hereDocument  // whose delimiter is being read
	documents []hereDocument // whose bodies begin, in turn, with the next line
	bodyDepth int            // the length of open in the first one's body; 0 before that
	line      []byte         // of that body, so far

	lineHasValue bool
	hasRawValue  bool // the body has a value that would be code elsewhere
	isUnsafe     bool
}

type hereDocument struct {
	delimiter  []byte
	isLiteral  bool
	stripsTabs bool
	quote      byte // that is open in the delimiter
}

func (c *shellContext) inside() byte {
	if len(c.open) == 0 {
		return 0
	}
	return c.open[len(c.open)-1]
}

// read takes the template's own text.
func (c *shellContext) read(text string) {
	for i := range len(text) {
		c.readLetter(text[i])
	}
}

// readValue takes a value that stands in the text as it is.
func (c *shellContext) readValue(value string) {
	if !plainWord.MatchString(value) {
		c.hasRawValue = true
		c.isUnsafe = c.isUnsafe || slices.Contains(c.open, '`') // the shell reads what stands between those twice
	}
	for i := range len(value) {
		c.lineHasValue = true
		c.readLetter(value[i])
	}
	c.lineHasValue = true
}

// readVariable returns the text that gives a variable's value here, as one word.
func (c *shellContext) readVariable(name string) string {
	inside := c.inside()
	c.readLetter('v') // stands for the value
	c.isUnsafe = c.isUnsafe || c.header != nil
	c.line = append(c.line, 0)
	switch inside {
	case '"', inDocument:
		return "${" + name + "}"
	case '\'':
		return `'"${` + name + `}"'`
	}
	return `"${` + name + `}"`
}

// isSafe reports, at the text's end, whether every value stays plain text.
func (c *shellContext) isSafe() bool {
	if c.bodyDepth > 0 {
		c.endBodyLine()
	}
	// A document without an end may be none, and then its values would be code.
	return !c.isUnsafe && !c.hasRawValue
}

func (c *shellContext) readLetter(letter byte) {
	defer func() { c.previous = letter }()
	switch {
	case c.bodyDepth > 0 && letter == '\n':
		if c.endBodyLine() {
			return
		}
	case c.bodyDepth > 0:
		c.line = append(c.line, letter)
	case c.startsDocument(letter):
		c.header = &hereDocument{stripsTabs: letter == '-'}
		if letter == '-' {
			return
		}
	}
	if c.header != nil && c.readDelimiter(letter) {
		return
	}
	c.readCode(letter)
}

// startsDocument reports whether letter is the first after the operator <<.
func (c *shellContext) startsDocument(letter byte) bool {
	isCode := c.header == nil && !c.isEscaped && c.isInCode() && !slices.Contains(c.open, inArithmetic)
	if letter == '<' && isCode {
		c.arrows++
		return false
	}
	arrows := c.arrows
	c.arrows = 0
	return arrows == 2
}

func (c *shellContext) isInCode() bool { return slices.Contains([]byte{0, '(', '`'}, c.inside()) }

// readDelimiter reports whether letter still belongs to the document's header.
func (c *shellContext) readDelimiter(letter byte) bool {
	d := c.header
	switch {
	case c.isEscaped:
		c.isEscaped = false
		d.delimiter = append(d.delimiter, letter)
	case d.quote != 0 && letter == d.quote:
		d.quote = 0
	case d.quote != 0:
		d.delimiter = append(d.delimiter, letter)
	case letter == '\'' || letter == '"':
		d.quote, d.isLiteral = letter, true
	case letter == '\\':
		c.isEscaped, d.isLiteral = true, true
	case (letter == ' ' || letter == '\t') && len(d.delimiter) == 0 && !d.isLiteral:
	case strings.IndexByte(" \t\n;&|<>()", letter) >= 0:
		c.documents = append(c.documents, *d)
		c.header = nil
		return false
	default:
		d.delimiter = append(d.delimiter, letter)
	}
	return true
}

func (c *shellContext) readCode(letter byte) {
	inside := c.inside()
	isQuote := strings.IndexByte("'\"`", letter) >= 0
	startsWord := c.previous == 0 || strings.IndexByte(" \t\n;&|", c.previous) >= 0
	switch {
	case c.isEscaped:
		c.isEscaped = false
		return
	case isQuote && letter == inside, letter == ')' && (inside == '(' || inside == inArithmetic), letter == '\n' && inside == inComment:
		c.open = c.open[:len(c.open)-1]
	case inside == '\'' || inside == inComment || inside == inLiteralDocument:
	case letter == '\\':
		c.isEscaped = true
	case letter == '`', letter == '(' && c.previous == '$':
		c.open = append(c.open, letter)
	case inside == '"' || inside == inDocument:
	case letter == '(' && c.previous == '(':
		c.open = append(c.open, inArithmetic)
	case isQuote, letter == '(', letter == '#' && startsWord:
		c.open = append(c.open, letter)
	}
	if letter == '\n' && c.bodyDepth == 0 && c.isInCode() {
		c.beginBody()
	}
}

func (c *shellContext) beginBody() {
	if len(c.documents) == 0 {
		return
	}
	kind := byte(inDocument)
	if c.documents[0].isLiteral {
		kind = inLiteralDocument
	}
	c.open = append(c.open, kind)
	c.bodyDepth = len(c.open)
	c.line = nil
	c.lineHasValue = false
}

// endBodyLine reports whether the line was the document's last.
func (c *shellContext) endBodyLine() bool {
	document, line, hasValue := c.documents[0], string(c.line), c.lineHasValue
	c.line, c.lineHasValue = nil, false
	if document.stripsTabs {
		line = strings.TrimLeft(line, "\t")
	}
	if line != string(document.delimiter) {
		return false
	}
	c.isUnsafe = c.isUnsafe || hasValue
	c.open = c.open[:c.bodyDepth-1]
	c.documents = c.documents[1:]
	c.bodyDepth = 0
	c.isEscaped = false
	c.hasRawValue = false
	c.beginBody()
	return true
}
