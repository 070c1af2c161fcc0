package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one thing wrong with a configuration.
type Problem struct {
	File string
	Line int
	// Key is a dotted path, such as components.resize.lambda.timeout.
	Key    string
	Reason string
}

func (p *Problem) Error() string {
	if p.Key == "" {
		return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Reason)
	}
	return fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Key, p.Reason)
}

// Problem blames a key, for checks that need more than the file itself.
func (c *Config) Problem(key, reason string) error { return c.origin.problem(key, reason) }

// Line is where a key, given as a dotted path, is written in [Config.Source]. It is 0 for a key that is absent.
func (c *Config) Line(key string) int { return c.origin.lines[key] }

// origin remembers where each key was written.
type origin struct {
	filename string
	lines    map[string]int
}

// problem points at the key's line or, for a key that is absent, at its nearest parent's.
func (o origin) problem(key, reason string) *Problem {
	path := key
	for o.lines[path] == 0 && path != "" {
		path = path[:max(strings.LastIndexByte(path, '.'), 0)]
	}
	return &Problem{File: o.filename, Line: max(o.lines[path], 1), Key: key, Reason: reason}
}

type problems struct {
	origin
	found []*Problem
}

func (p *problems) add(key, reason string) { p.found = append(p.found, p.problem(key, reason)) }

func (p *problems) require(ok bool, key, reason string) {
	if !ok {
		p.add(key, reason)
	}
}

func (p *problems) err() error {
	const mostShown = 20
	slices.SortStableFunc(p.found, func(a, b *Problem) int { return cmp.Compare(a.Line, b.Line) })
	var all []error
	for _, problem := range p.found[:min(len(p.found), mostShown)] {
		all = append(all, problem)
	}
	return errors.Join(all...)
}

// Nearest returns the candidate that is closest in spelling to word.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(word[:min(len(word), 100)])
	distance := func(candidate string) int { return levenshtein.ComputeDistance(word, strings.ToLower(candidate)) }
	return slices.MinFunc(candidates, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}

// Choose finds the allowed value that text spells, whatever its letter case or word separator.
func Choose[T ~string](text string, allowed []T) (T, error) {
	names := make([]string, len(allowed))
	for i, value := range allowed {
		if strings.EqualFold(underscored.Replace(strings.TrimSpace(text)), underscored.Replace(string(value))) {
			return value, nil
		}
		names[i] = string(value)
	}
	return "", fmt.Errorf("unknown value %q; did you mean %s? (one of %s)", text, Nearest(text, names), strings.Join(names, ", "))
}

var underscored = strings.NewReplacer("-", "_", " ", "_")
