package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/config/deployable"
)

func validateCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "validate [FILE]",
		Short: "Check a configuration file, offline",
		Long: `Check a configuration file as synthesis would, without AWS. Each problem is given
with its line and key, and the exit code is 1 if there is any.`,
		Example: "  sentinel validate\n  sentinel validate staging.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path := cmp.Or(strings.Join(args, ""), app.ConfigPath())
			if path == "" {
				// Passing the built-in profile would vouch for a file that was never read.
				return fmt.Errorf("there is no %s here; name the file, or write one with `sentinel init`", defaultConfigFile)
			}
			cfg, err := config.Load(path)
			if err != nil {
				return err
			}
			if err := deployable.Check(cfg); err != nil {
				return err
			}
			_, err = fmt.Fprintf(app.Stdout, "%s is valid: %s\n", printable(path), outline(cfg))
			return err
		},
	}
}

// outline says in one line what a configuration deploys.
func outline(cfg *config.Config) string {
	var counts []string
	for _, kind := range config.Kinds {
		if n := len(cfg.OfKind(kind)); n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", kind))
		}
	}
	return fmt.Sprintf("%s in mode %s, components: %s", cfg.Names().Stack, cfg.Mode, strings.Join(counts, ", "))
}
