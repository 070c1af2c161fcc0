package config

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// reader fills a Config from a YAML tree. The library's own decoder stops at
// the first problem and turns an unquoted +12025550100 or 007 into a number;
// this one reports every problem by key and line, and keeps text as written.
type reader struct {
	problems
	anchors map[string]ast.Node
	visited int
}

// maxNodes stops aliases from multiplying a small file into a huge one.
const maxNodes = 200_000

func (r *reader) read(node ast.Node, into reflect.Value, path string) {
	if node = r.resolve(node, path); node == nil {
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	_, isText := into.Addr().Interface().(encoding.TextUnmarshaler)
	switch {
	case into.Kind() == reflect.Struct && !isText:
		r.readStruct(node, into, path)
	case into.Kind() == reflect.Map:
		r.readMap(node, into, path)
	case into.Kind() == reflect.Slice:
		r.readList(node, into, path)
	case node.Type() == ast.NullType:
	default:
		r.readScalar(node, into, path)
	}
}

// resolve sees through anchors, aliases and tags. It returns nil after reporting a problem.
func (r *reader) resolve(node ast.Node, path string) ast.Node {
	if r.visited++; r.visited > maxNodes {
		r.require(r.visited > maxNodes+1, path, "aliases expand past the limit of 200,000 values")
		return nil
	}
	switch n := node.(type) {
	case *ast.AnchorNode:
		r.anchors[n.Name.GetToken().Value] = n.Value
		return r.resolve(n.Value, path)
	case *ast.TagNode:
		return r.resolve(n.Value, path)
	case *ast.AliasNode:
		target, known := r.anchors[n.Value.GetToken().Value]
		if !known {
			r.add(path, "no anchor of that name comes before this alias")
			return nil
		}
		return r.resolve(target, path)
	}
	return node
}

// entries calls each for every key of a mapping, merged keys first so that the mapping's own win.
func (r *reader) entries(node ast.Node, path string, each func(key, path string, value ast.Node)) {
	if node == nil || node.Type() == ast.NullType {
		return
	}
	mapping, isMapping := node.(*ast.MappingNode)
	if !isMapping {
		r.add(path, "expected keys and values here, as in `key: value`")
		return
	}
	for _, entry := range mapping.Values {
		if entry.Key.IsMergeKey() {
			// Of several merged mappings, the first wins.
			for _, merged := range slices.Backward(items(r.resolve(entry.Value, path))) {
				r.entries(r.resolve(merged, path), path, each)
			}
		}
	}
	for _, entry := range mapping.Values {
		if key := entry.Key.GetToken(); !entry.Key.IsMergeKey() {
			child := join(path, key.Value)
			r.lines[child] = key.Position.Line
			each(key.Value, child, entry.Value)
		}
	}
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func (r *reader) readStruct(node ast.Node, into reflect.Value, path string) {
	var keys, required []string
	fields := map[string]reflect.Value{}
	for field, value := range into.Fields() {
		if key := field.Tag.Get("yaml"); key != "" && key != "-" {
			keys, fields[key] = append(keys, key), value
			if field.Tag.Get("jsonschema") == "required" {
				required = append(required, key)
			}
		}
	}
	before := len(r.found)
	r.entries(node, path, func(key, path string, value ast.Node) {
		if field, known := fields[key]; known {
			r.read(value, field, path)
		} else {
			r.add(path, fmt.Sprintf("unknown key; did you mean %q?", Nearest(key, keys)))
		}
	})
	if len(r.found) > before {
		return // a misspelt key would be reported a second time, as missing
	}
	for _, key := range required {
		r.require(!fields[key].IsZero(), join(path, key), "is required")
	}
}

func (r *reader) readMap(node ast.Node, into reflect.Value, path string) {
	spellings := map[string]string{}
	r.entries(node, path, func(name, path string, value ast.Node) {
		key, element := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		if err := set(key, name); err != nil {
			r.add(path, err.Error())
		} else if earlier, taken := spellings[key.String()]; taken && earlier != name {
			r.add(path, fmt.Sprintf("is the same key as %q", earlier))
		}
		spellings[key.String()] = name
		r.read(value, element, path)
		r.require(element.Kind() != reflect.String || value.Type() != ast.NullType, path, "needs a value")
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		into.SetMapIndex(key, element)
	})
}

// items takes a lone value as a list of one.
func items(node ast.Node) []ast.Node {
	if list, isList := node.(*ast.SequenceNode); isList {
		return list.Values
	}
	return []ast.Node{node}
}

func (r *reader) readList(node ast.Node, into reflect.Value, path string) {
	if lone := node.GetToken(); node.Type() == ast.StringType && lone.Type == token.StringType && strings.Contains(lone.Value, ",") {
		r.add(path, "put brackets around a list, as in [a, b], or quotes around one value that holds a comma")
		return
	}
	into.SetZero()
	for _, item := range items(node) {
		if item.Type() == ast.NullType {
			continue
		}
		child := join(path, strconv.Itoa(into.Len()))
		r.lines[child] = item.GetToken().Position.Line
		element := reflect.New(into.Type().Elem()).Elem()
		r.read(item, element, child)
		into.Set(reflect.Append(into, element))
	}
}

func (r *reader) readScalar(node ast.Node, into reflect.Value, path string) {
	if block, isBlock := node.(*ast.LiteralNode); isBlock {
		node = block.Value
	}
	if _, isScalar := node.(ast.ScalarNode); !isScalar {
		r.add(path, "expected a single value here; put quotes around one that starts with { or [")
	} else if written := node.GetToken(); written.Type == token.StringType && strings.IndexAny(written.Value, "“”„‘’") == 0 {
		r.add(path, `YAML takes curly quotes as part of the value; use straight ones, as in "text"`)
	} else if err := set(into, strings.TrimSpace(node.GetToken().Value)); err != nil {
		r.add(path, err.Error())
	}
}

func set(into reflect.Value, text string) (err error) {
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *alert.Mode:
		*target, err = Choose(text, alert.Modes)
	case *alert.Type:
		*target, err = Choose(text, alert.Types)
	case *alert.Severity:
		*target, err = Choose(text, alert.Severities)
	case *alert.Action:
		*target, err = Choose(text, alert.Actions)
	case *string:
		*target = text
	case *bool:
		text, err = Choose(text, []string{"true", "false", "yes", "no", "on", "off"})
		*target = text == "true" || text == "yes" || text == "on"
	case *int:
		// Zero would be taken for "not set" and silently become the default.
		if *target, err = strconv.Atoi(text); err != nil || *target <= 0 {
			return fmt.Errorf("%q is not a whole number above zero", text)
		}
	case *float64:
		if *target, err = strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64); err != nil || !(*target > 0) || math.IsInf(*target, 0) {
			return fmt.Errorf("%q is not a number above zero, such as 1.50", text)
		}
	}
	return err
}
