package config

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest file accepted, in bytes: room for some thousands of components.
const MaxSize = 512 << 10

//go:embed rrq.yaml
var rrqProfile []byte

// RRQ returns a fresh copy of the built-in profile.
func RRQ() *Config {
	c, err := Parse("rrq.yaml", rrqProfile)
	if err != nil {
		panic(err)
	}
	return c
}

// Load reads the file at path, or the built-in profile if path is empty.
func Load(path string) (*Config, error) {
	if path == "" {
		return RRQ(), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read configuration: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read configuration: %w", err)
	}
	return Parse(path, text)
}

// Parse reads a configuration. Its error lists every problem found, each with its line and key.
func Parse(filename string, text []byte) (*Config, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d KiB", filename, MaxSize>>10)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filename, err)
	}
	c := &Config{source: text, origin: origin{filename: filename, lines: map[string]int{}}}
	root, err := c.origin.document(text)
	if err != nil {
		return nil, err
	}
	reader := reader{problems: problems{origin: c.origin}, anchors: map[string]ast.Node{}}
	reader.read(root, reflect.ValueOf(c).Elem(), "")
	if len(reader.found) == 0 {
		c.fillDefaults()
		c.validate(&reader.problems)
	}
	if err := reader.err(); err != nil {
		return nil, err
	}
	return c, nil
}

func (o origin) document(text []byte) (ast.Node, error) {
	if err := refuseDeepNesting(text); err != nil {
		return nil, fmt.Errorf("%s: %w", o.filename, err)
	}
	file, err := parser.ParseBytes(text, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, fmt.Errorf("%s:%d: %s", o.filename, syntax.GetToken().Position.Line, syntax.GetMessage())
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", o.filename, err)
	}
	documents := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.DirectiveType
	})
	switch len(documents) {
	case 0:
		return nil, fmt.Errorf("%s: the file is empty; `sentinel init` writes a first one", o.filename)
	case 1:
		return documents[0].Body, nil
	default:
		return nil, fmt.Errorf("%s:%d: a second YAML document begins here; keep everything in one",
			o.filename, documents[1].Body.GetToken().Position.Line)
	}
}

// refuseDeepNesting spares the YAML parser, whose work grows with the square of the depth.
func refuseDeepNesting(text []byte) error {
	const limit = 100
	depth := 0
	for _, b := range text {
		switch b {
		case '[', '{':
			if depth++; depth > limit {
				return fmt.Errorf("brackets are nested deeper than the limit of %d", limit)
			}
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return nil
}
