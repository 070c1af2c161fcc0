package discover

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/config/deployable"
)

// Draft is a configuration that is known to load and to pass the checks for deployment.
type Draft struct {
	Text   []byte
	Config *config.Config
	// Notes are what its reader should know of how it was made.
	Notes []string
}

// ErrNothing means that there is nothing to put in a draft.
var ErrNothing = errors.New("found no Lambda function or DynamoDB table to watch")

//go:embed sentinel.yaml.tmpl
var layout string

// Every name is quoted, so that none is read as a number, a boolean or more YAML.
var page = template.Must(template.New("").Funcs(template.FuncMap{
	"quote": strconv.Quote, "duration": duration, "functionComponent": functionComponent, "tableComponent": tableComponent,
}).Parse(layout))

func duration(d time.Duration) string { return config.Duration{Duration: d}.String() }

// No function's name holds a dot, so the prefixes below cannot make two components alike.
func functionComponent(name string) string {
	if alert.ValidID(name) {
		return name
	}
	return "lambda." + name
}

func tableComponent(name string) string {
	if alert.ValidID("table." + name) {
		return "table." + name
	}
	return "table." + alert.Clip(name, 60) + alert.Digest(name)
}

// Fresh drafts a configuration that watches the whole inventory, in mode shadow and with no action allowed.
func Fresh(name string, found Inventory) (Draft, error) {
	if most := deployable.MaxLambdas; len(found.Functions) > most || len(found.Tables) > most {
		return Draft{}, fmt.Errorf("found %d functions and %d tables, and a draft holds at most %d of each; choose some with --match",
			len(found.Functions), len(found.Tables), most)
	}
	content := struct {
		Name            string
		Functions       []Function
		Tables, LeftOut []string
	}{Name: name, Tables: found.Tables}
	var notes []string
	for _, function := range found.Functions {
		if obstacle := function.obstacle(); obstacle != "" {
			content.LeftOut = append(content.LeftOut, fmt.Sprintf("Left out %q: %s.", function.Name, obstacle))
			continue
		}
		content.Functions = append(content.Functions, function)
		notes = append(notes, function.notes()...)
	}
	if len(content.Functions)+len(content.Tables) == 0 {
		if len(content.LeftOut) > 0 {
			return Draft{}, errors.New("none of the functions can be watched as it is\n" + strings.Join(content.LeftOut, "\n"))
		}
		return Draft{}, ErrNothing
	}
	var text bytes.Buffer
	if err := page.Execute(&text, content); err != nil {
		return Draft{}, fmt.Errorf("write the draft: %w", err)
	}
	return proved(text.Bytes(), append(content.LeftOut, notes...))
}

// obstacle says why the function cannot be a component, or is empty.
func (f Function) obstacle() string {
	switch {
	case f.SharesWith != "":
		return fmt.Sprintf("%q also writes to its log group, so a failure could not be told from the other's; give each a group of its own", f.SharesWith)
	case f.Timeout > config.LongestWorker:
		return fmt.Sprintf("its timeout of %s is above the limit of %s", duration(f.Timeout), duration(config.LongestWorker))
	}
	return ""
}

func (f Function) notes() []string {
	if !f.NoLogGroup {
		return nil
	}
	return []string{fmt.Sprintf("Log group %q does not exist yet, and must before you deploy.", f.LogGroup)}
}

func proved(text []byte, notes []string) (Draft, error) {
	cfg, err := config.Parse("the draft", text)
	if err == nil {
		err = deployable.Check(cfg)
	}
	if err != nil {
		return Draft{}, err
	}
	return Draft{Text: text, Config: cfg, Notes: notes}, nil
}
