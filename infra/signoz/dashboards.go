// Package signoz embeds SENTINEL's SigNoz dashboards. It imports no CDK, so that the CLI can link it.
package signoz

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

//go:embed dashboards/*.json
var files embed.FS

// Dashboard is one dashboard in SigNoz's format v6.
type Dashboard struct {
	// Name is how SigNoz knows the dashboard from one import to the next.
	Name string
	JSON []byte
}

// Dashboards returns every dashboard, named for a deployment: "shop" has shop-lambda-health and so on.
func Dashboards(deployment string) ([]Dashboard, error) {
	paths, err := fs.Glob(files, "dashboards/*.json")
	if err != nil {
		return nil, fmt.Errorf("list the dashboards: %w", err)
	}
	var dashboards []Dashboard
	for _, file := range paths {
		var shipped struct{ Name string }
		body, err := files.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(body, &shipped)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
		name := deployment + "-" + strings.TrimSuffix(path.Base(file), ".json")
		body = bytes.ReplaceAll(body, []byte(strconv.Quote(shipped.Name)), []byte(strconv.Quote(name)))
		dashboards = append(dashboards, Dashboard{Name: name, JSON: body})
	}
	return dashboards, nil
}
