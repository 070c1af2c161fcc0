package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/discover"
)

const defaultName = "pipeline"

type initOptions struct {
	name, profile string
	match         []string
	force         bool
}

func initCommand(app *App) *cobra.Command {
	var options initOptions
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a first configuration from the account's Lambdas and tables",
		Long: `Write a commented configuration that watches the region's Lambda functions and DynamoDB
tables, with each function's real timeout and log group. It is in mode shadow, so that
deploying it changes nothing in your pipeline. Nothing in AWS is written to.

The file is ./` + defaultConfigFile + `, or the one named by --config or $SENTINEL_CONFIG. Its JSON
Schema is put beside it, for editors.`,
		Example: "  sentinel init --name shop --match 'shop-*'\n  sentinel init --profile rrq",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return options.run(command.Context(), app) },
	}
	flags := command.Flags()
	flags.StringVar(&options.name, "name", "", "the deployment's `name`, which prefixes its resources (default: the profile's, else "+defaultName+")")
	flags.StringSliceVar(&options.match, "match", nil, "take only names that fit a `pattern` such as 'shop-*'; may be repeated")
	flags.StringVar(&options.profile, "profile", "", "start from the built-in `profile` rrq (an AWS profile goes in $AWS_PROFILE)")
	flags.BoolVar(&options.force, "force", false, "replace the files if they exist")
	return command
}

func (o initOptions) run(ctx context.Context, app *App) error {
	draftFrom, err := o.drafter()
	if err != nil {
		return err
	}
	path := cmp.Or(app.ConfigPath(), defaultConfigFile)
	if _, err := os.Lstat(path); err == nil && !o.force {
		return fmt.Errorf("%s exists; replace it with --force, or name another file with --config", path)
	}
	sdk, err := app.regionalAWS(ctx)
	if err != nil {
		return err
	}
	found, err := discover.Read(ctx, sdk)
	if awserr.Denied(err) {
		return fmt.Errorf("%w\ninit needs lambda:ListFunctions, logs:DescribeLogGroups and dynamodb:ListTables", err)
	} else if err != nil {
		return err
	}
	draft, err := draftFrom(discover.Filter(o.match).Apply(found))
	if errors.Is(err, discover.ErrNothing) {
		return fmt.Errorf("%w in %s; check AWS_REGION and AWS_PROFILE, and that --match fits whole names, as 'shop-*' does", err, sdk.Region)
	} else if err != nil {
		return err
	}

	modeline := "# yaml-language-server: $schema=./" + sentinel.SchemaFile + "\n"
	if err := o.write(path, append([]byte(modeline), draft.Text...)); err != nil {
		return err
	}
	if err := o.write(filepath.Join(filepath.Dir(path), sentinel.SchemaFile), sentinel.Schema); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	fmt.Fprintf(app.Stdout, "Wrote %s: %s\n", printable(path), outline(draft.Config))
	for _, note := range draft.Notes {
		fmt.Fprintln(app.Stdout, " ", printable(note))
	}
	// Without the path, a checkout that is not this directory would deploy the built-in profile.
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	_, err = fmt.Fprintf(app.Stdout, "Read it, name an operator and run `sentinel doctor`. Then, in SENTINEL's checkout, run `cdk deploy -c config=%s`.\n", printable(path))
	return err
}

// drafter checks the flags, before anything is asked of AWS.
func (o initOptions) drafter() (func(discover.Inventory) (discover.Draft, error), error) {
	if err := discover.Filter(o.match).Validate(); err != nil {
		return nil, usageErrorf("--match %w", err)
	}
	if err := config.CheckName(cmp.Or(o.name, defaultName)); err != nil {
		return nil, usageErrorf("--name %w", err)
	}
	if o.profile == "" {
		return func(found discover.Inventory) (discover.Draft, error) {
			return discover.Fresh(cmp.Or(o.name, defaultName), found)
		}, nil
	}
	profile := config.RRQ()
	if !strings.EqualFold(o.profile, profile.Name) {
		return nil, usageErrorf("the one built-in profile is %s; to choose an AWS profile, set AWS_PROFILE", profile.Name)
	}
	return func(found discover.Inventory) (discover.Draft, error) {
		return discover.FromProfile(profile, cmp.Or(o.name, profile.Name), found)
	}, nil
}

func (o initOptions) write(path string, content []byte) error {
	ifExists := os.O_EXCL
	if o.force {
		ifExists = os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|ifExists, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
