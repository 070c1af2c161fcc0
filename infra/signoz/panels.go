package signoz

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// serviceFilter begins every query's filter. It picks deployments by a resource attribute.
const serviceFilter = "service.namespace IN $service"

// Panel says what one panel reads, so that tests can hold the dashboards to what is emitted.
type Panel struct {
	Title   string
	Queries []Query
}

// Query is one metric as a panel reads it.
type Query struct {
	// Metric is the name as emitted.
	Metric string
	// Buckets says that the query reads a histogram, which SigNoz stores as Metric + ".bucket".
	Buckets bool
	// Keys are the attributes of a point that it groups or filters by.
	Keys []string
	// Where gives, for each attribute that it filters by, the values that pass.
	Where map[string][]string

	TimeAggregation, SpaceAggregation string
}

// querySpec is a builder query, a formula, or a composite of those.
type querySpec struct {
	Aggregations []struct{ MetricName, TimeAggregation, SpaceAggregation string }
	Filter       struct{ Expression string }
	GroupBy      []struct{ Name string }
	Queries      []struct{ Spec querySpec }
}

type panelSpec struct {
	Display struct{ Name string }
	Queries []struct {
		Spec struct{ Plugin struct{ Spec querySpec } }
	}
}

// Panels lists the dashboard's panels in order of id.
func (d Dashboard) Panels() ([]Panel, error) {
	var file struct {
		Spec struct {
			Panels map[string]struct{ Spec panelSpec }
		}
	}
	if err := json.Unmarshal(d.JSON, &file); err != nil {
		return nil, fmt.Errorf("read dashboard %s: %w", d.Name, err)
	}
	var panels []Panel
	for _, id := range slices.Sorted(maps.Keys(file.Spec.Panels)) {
		spec := file.Spec.Panels[id].Spec
		panel := Panel{Title: spec.Display.Name}
		for _, query := range spec.Queries {
			if err := panel.add(query.Spec.Plugin.Spec); err != nil {
				return nil, fmt.Errorf("read panel %s of %s: %w", id, d.Name, err)
			}
		}
		panels = append(panels, panel)
	}
	return panels, nil
}

func (p *Panel) add(spec querySpec) error {
	for _, part := range spec.Queries {
		if err := p.add(part.Spec); err != nil {
			return err
		}
	}
	for _, aggregation := range spec.Aggregations {
		where, err := conditions(spec.Filter.Expression)
		if err != nil {
			return err
		}
		query := Query{
			Where: where, Keys: slices.Sorted(maps.Keys(where)),
			TimeAggregation: aggregation.TimeAggregation, SpaceAggregation: aggregation.SpaceAggregation,
		}
		query.Metric, query.Buckets = strings.CutSuffix(aggregation.MetricName, ".bucket")
		for _, group := range spec.GroupBy {
			if !slices.Contains(query.Keys, group.Name) {
				query.Keys = append(query.Keys, group.Name)
			}
		}
		p.Queries = append(p.Queries, query)
	}
	return nil
}

var condition = regexp.MustCompile(`^(\w+) (?:= '(\w+)'|IN \('(\w+(?:', '\w+)*)'\))$`)

// conditions refuses a filter that it cannot read in full, rather than let part of it go unchecked.
func conditions(filter string) (map[string][]string, error) {
	terms := strings.Split(filter, " AND ")
	if terms[0] != serviceFilter {
		return nil, fmt.Errorf("filter %q does not begin with %s", filter, serviceFilter)
	}
	where := map[string][]string{}
	for _, term := range terms[1:] {
		match := condition.FindStringSubmatch(term)
		if match == nil {
			return nil, fmt.Errorf("condition %q is neither key = 'a' nor key IN ('a', 'b')", term)
		}
		where[match[1]] = strings.Split(match[2]+match[3], "', '")
	}
	return where, nil
}
