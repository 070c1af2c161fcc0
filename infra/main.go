// Infra is the CDK app: it writes the template that `cdk deploy` deploys.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/rrq-factory/sentinel/infra/stack"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

const defaultConfigFile = "sentinel.yaml"

func main() {
	if err := synthesise(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func synthesise() error {
	defer jsii.Close()
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(cmp.Or(os.Getenv("CDK_OUTDIR"), "cdk.out"))})
	path := configPath(app)
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	if _, err := stack.NewStack(app, stack.Props{Config: cfg}); err != nil {
		return err
	}
	app.Synth(nil)
	fmt.Fprintf(os.Stderr, "Synthesised %s in mode %s from %s\n", cfg.Names().Stack, cfg.Mode, cmp.Or(path, "the built-in profile"))
	return nil
}

// configPath is "" for the built-in profile.
func configPath(app awscdk.App) string {
	fromContext, _ := app.Node().TryGetContext(new("config")).(string)
	if path := cmp.Or(fromContext, os.Getenv(string(deploy.ConfigPath))); path != "" {
		return path
	}
	if _, err := os.Lstat(defaultConfigFile); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return defaultConfigFile
}
