package discover

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/config"
)

// FromProfile drafts a built-in profile with each worker's real name, log group and timeout.
// A profile keeps each lambda section on one line, so that its comments and layout survive.
func FromProfile(profile *config.Config, name string, found Inventory) (Draft, error) {
	lines := strings.Split(string(profile.Source()), "\n")
	lines[profile.Line("name")-1] = "name: " + strconv.Quote(name)
	if !strings.EqualFold(name, profile.Name) {
		// Left as the profile has them, they would be another deployment's too.
		for key, table := range map[string]string{"alerts": profile.Tables.Alerts, "heartbeats": profile.Tables.Heartbeats} {
			lines[profile.Line("tables."+key)-1] = fmt.Sprintf("  %s: %s-%s", key, strings.ToLower(name), table)
		}
	}
	var notes []string
	for _, component := range profile.OfKind(config.KindLambda) {
		line := &lines[profile.Line("components."+component.Name+".lambda")-1]
		candidates := candidatesFor(component, found.Functions)
		if len(candidates) == 0 {
			*line += " # no such function was found"
			notes = append(notes, fmt.Sprintf("Found no function for %s: correct its name or delete the component.", component.Name))
			continue
		}
		function := candidates[0]
		if len(candidates) > 1 {
			return Draft{}, fmt.Errorf("%s could be %q or %q; choose one stage's functions with --match", component.Name, function.Name, candidates[1].Name)
		}
		if obstacle := function.obstacle(); obstacle != "" {
			return Draft{}, fmt.Errorf("%s cannot be watched as %q: %s", component.Name, function.Name, obstacle)
		}
		if function.Name != component.Lambda.Function {
			notes = append(notes, fmt.Sprintf("Took %q to be %s.", function.Name, component.Name))
		}
		notes = append(notes, function.notes()...)
		*line = lambdaSection(component, function)
	}
	return proved([]byte(strings.Join(lines, "\n")), notes)
}

func lambdaSection(component config.Component, function Function) string {
	settings := []string{"function: " + strconv.Quote(function.Name), "logGroup: " + strconv.Quote(function.LogGroup), "timeout: " + duration(function.Timeout)}
	if tag := component.Lambda.LogTag; tag != component.Name {
		settings = append(settings, "logTag: "+strconv.Quote(tag))
	}
	if component.Lambda.Async {
		settings = append(settings, "async: true")
	}
	return "    lambda:\n      " + strings.Join(settings, "\n      ")
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

// candidatesFor prefers the profile's own name. Failing that, deployment tools
// wrap a worker's name in their own words, as in app-prod-AudioGenFunction-x1y2.
func candidatesFor(component config.Component, functions []Function) []Function {
	if i := slices.IndexFunc(functions, func(f Function) bool { return f.Name == component.Lambda.Function }); i >= 0 {
		return functions[i : i+1]
	}
	squash := func(name string) string { return strings.ToLower(withoutSeparators.Replace(name)) }
	return slices.DeleteFunc(slices.Clone(functions), func(f Function) bool { return !strings.Contains(squash(f.Name), squash(component.Name)) })
}
