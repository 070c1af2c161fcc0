package config

import (
	_ "embed"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest file accepted, in bytes.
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
	// Text copied from a web page brings no-break spaces, which look like the ones that YAML needs.
	root, err := c.origin.document(strings.ReplaceAll(string(text), "\u00a0", " "))
	if err != nil {
		return nil, err
	}
	reader := reader{problems: problems{origin: c.origin}, anchors: map[string]ast.Node{}}
	reader.read(root, reflect.ValueOf(c).Elem(), "")
	if len(reader.found) == 0 {
		c.settleCase()
		c.fillDefaults()
		c.validate(&reader.problems)
	}
	if err := reader.err(); err != nil {
		return nil, err
	}
	return c, nil
}
