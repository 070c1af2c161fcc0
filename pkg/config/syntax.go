package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The YAML parser's work grows with the product of these.
const (
	maxDepth    = 100
	maxEntries  = 10_000
	maxKeyBytes = 256
)

// document parses the file's one YAML document.
func (o origin) document(text string) (ast.Node, error) {
	tokens, err := o.body(lexer.Tokenize(text))
	if err == nil {
		err = o.refuseExcess(tokens)
	}
	if err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, o.at(syntax.GetToken(), plainly(syntax.GetMessage()))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", o.filename, err)
	}
	if len(file.Docs) == 0 || file.Docs[0].Body == nil {
		return nil, fmt.Errorf("%s: the file is empty; `sentinel init` writes a first one", o.filename)
	}
	return file.Docs[0].Body, nil
}

func (o origin) at(where *token.Token, reason string) *Problem {
	return &Problem{File: o.filename, Line: where.Position.Line, Reason: reason}
}

// body leaves out the markers around the document. Given them, the parser silently drops whatever follows an empty document.
func (o origin) body(tokens token.Tokens) (body token.Tokens, err error) {
	ended, directiveLine := false, 0
	for _, each := range tokens {
		switch {
		case each.Type == token.DirectiveType && len(body) == 0:
			directiveLine = each.Position.Line
		case each.Type == token.DocumentHeaderType, each.Type == token.DocumentEndType:
			ended = len(body) > 0
		case each.Type == token.CommentType, each.Position.Line == directiveLine:
		case ended:
			return nil, o.at(each, "a second YAML document begins here; keep everything in one")
		default:
			body = append(body, each)
		}
	}
	return body, nil
}

func (o origin) refuseExcess(tokens token.Tokens) error {
	var brackets, entries int
	for _, each := range tokens {
		depth := brackets
		switch each.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.MappingValueType, token.MappingKeyType, token.SequenceEntryType, token.CollectEntryType:
			entries++
			start := each
			if each.Type == token.MappingValueType && each.Prev != nil {
				start = each.Prev
			}
			if len(start.Value) > maxKeyBytes {
				return o.at(start, fmt.Sprintf("a key is longer than the limit of %d bytes", maxKeyBytes))
			}
			if brackets == 0 {
				depth = start.Position.Column // each level takes at least one
			}
		default:
		}
		if depth > maxDepth {
			return o.at(each, fmt.Sprintf("values are indented or nested deeper than the limit of %d", maxDepth))
		} else if entries > maxEntries {
			return o.at(each, fmt.Sprintf("there are more keys and list items than the limit of %d", maxEntries))
		}
	}
	return nil
}

// plainly adds the usual cause to those of the parser's messages that do not name it.
func plainly(message string) string {
	switch {
	case strings.Contains(message, "\t"):
		return "YAML does not allow a tab here; indent with spaces"
	case strings.Contains(message, "'`'"):
		return message + "; remove any ``` lines that were copied along"
	case strings.Contains(message, "reserved character"):
		return message + "; put quotes around the value"
	case strings.Contains(message, "already defined"):
		return message
	}
	return message + "; check the indentation here and just above, and that a space follows each key's colon"
}
