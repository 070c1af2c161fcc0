package signoz

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

func shipped(t *testing.T) []Dashboard {
	dashboards, err := Dashboards("shop")
	require.NoError(t, err)
	return dashboards
}

func panelsOf(t *testing.T, dashboard Dashboard) []Panel {
	panels, err := dashboard.Panels()
	require.NoError(t, err)
	return panels
}

func TestFourDashboardsHoldFourteenPanels(t *testing.T) {
	counts := map[string]int{}
	for _, dashboard := range shipped(t) {
		counts[dashboard.Name] = len(panelsOf(t, dashboard))
	}
	require.Equal(t, map[string]int{"shop-lambda-health": 3, "shop-ec2-health": 3, "shop-pipeline-health": 4, "shop-sentinel-alerts": 4}, counts)
}

// aggregations are those that mean something for each kind. Delta points add up. A gauge has a
// series for each process that set it, so a sum would count one reading twice.
var aggregations = map[telemetry.Kind]string{
	telemetry.KindCounter:   `^(increase|rate) sum$`,
	telemetry.KindGauge:     `^(latest|max|min) (max|min)$`,
	telemetry.KindHistogram: `^rate p(50|75|90|95|99)$`,
}

var vocabulary = map[string][]string{
	"type":    words(alert.Types...),
	"outcome": words(alert.Succeeded, alert.Failed),
	"state":   words(alert.Sent),
	"route":   words(alert.ToPhone, alert.ToOperator, alert.ToReviewer),
}

func words[S ~string](values ...S) []string {
	var all []string
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}

func TestEveryQueryReadsTheCatalogueInAWayThatSuitsItsKind(t *testing.T) {
	catalogue := map[string]telemetry.Metric{}
	for _, metric := range telemetry.Catalogue() {
		catalogue[metric.Name] = metric
	}
	for _, dashboard := range shipped(t) {
		for _, panel := range panelsOf(t, dashboard) {
			require.NotEmpty(t, panel.Queries, panel.Title)
			for _, query := range panel.Queries {
				require.Contains(t, catalogue, query.Metric, panel.Title)
				metric := catalogue[query.Metric]
				require.Equal(t, metric.Kind == telemetry.KindHistogram, query.Buckets, panel.Title)
				require.Regexp(t, aggregations[metric.Kind], query.TimeAggregation+" "+query.SpaceAggregation, panel.Title)
				for _, key := range query.Keys {
					require.Contains(t, metric.Keys, attribute.Key(key), panel.Title)
					require.Subset(t, vocabulary[key], query.Where[key], panel.Title)
				}
			}
		}
	}
}

func TestAPanelListsWhatItGroupsAndFiltersBy(t *testing.T) {
	panels := panelsOf(t, shipped(t)[0])
	require.Equal(t, Panel{Title: "Spot interruption events", Queries: []Query{{
		Metric: "sentinel.alerts.opened", Keys: []string{"type", "component"}, Where: map[string][]string{"type": {"EC2_SPOT_TERMINATION"}},
		TimeAggregation: "increase", SpaceAggregation: "sum",
	}}}, panels[2])
}

func TestEachFileHasTheShapeThatSigNozAccepts(t *testing.T) {
	for _, dashboard := range shipped(t) {
		var file struct {
			SchemaVersion, Name string
			Tags                []struct{ Key, Value string }
			Spec                struct {
				Display   struct{ Name, Description string }
				Duration  string
				Variables []json.RawMessage
				Panels    map[string]struct {
					Kind string
					Spec struct {
						Display, Plugin json.RawMessage
						Queries         []json.RawMessage
					}
				}
				Layouts []struct {
					Kind string
					Spec struct {
						Items []struct {
							X, Y, Width, Height int
							Content             map[string]string
						}
					}
				}
			}
		}
		decoder := json.NewDecoder(bytes.NewReader(dashboard.JSON))
		decoder.DisallowUnknownFields()
		require.NoError(t, decoder.Decode(&file))
		require.Equal(t, []string{"v6", dashboard.Name, dashboard.Name}, []string{file.SchemaVersion, file.Name, file.Spec.Display.Name})
		require.Len(t, file.Spec.Layouts, 1)

		var placed []string
		var taken []image.Rectangle
		for _, item := range file.Spec.Layouts[0].Spec.Items {
			id, area := strings.TrimPrefix(item.Content["$ref"], "#/spec/panels/"), image.Rect(item.X, item.Y, item.X+item.Width, item.Y+item.Height)
			require.False(t, area.Empty() || area.Max.X > 12 || slices.ContainsFunc(taken, area.Overlaps), "%s is off the grid or on another panel", id)
			require.Len(t, file.Spec.Panels[id].Spec.Queries, 1, id)
			placed, taken = append(placed, id), append(taken, area)
		}
		require.ElementsMatch(t, slices.Collect(maps.Keys(file.Spec.Panels)), placed)
	}
}

func FuzzAFilterIsReadInFullOrRefused(f *testing.F) {
	for _, seed := range []string{"a = 'x'", "a IN ('x', 'y') AND b = 'z'", "a = 'x' OR b = 'y'", "a != 'x'"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, terms string) {
		where, err := conditions(serviceFilter + " AND " + terms)
		if err != nil {
			return
		}
		require.NotContains(t, terms, "' OR ")
		for key, values := range where {
			require.Contains(t, terms, key+" ")
			require.Contains(t, terms, fmt.Sprintf("'%s'", strings.Join(values, "', '")))
		}
	})
}
