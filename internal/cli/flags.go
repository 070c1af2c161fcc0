package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rrq-factory/sentinel/pkg/config"
)

// addEnumFlag adds a flag that takes one of a few values, in any letter case, and completes them.
func addEnumFlag[T ~string](command *cobra.Command, value *T, name, usage string, allowed []T) {
	command.Flags().Func(name, usage, func(text string) (err error) {
		*value, err = config.Choose(text, allowed)
		return err
	})
	completeEnum(command, name, allowed)
}

// addEnumListFlag is addEnumFlag for several values, repeated or separated by commas.
func addEnumListFlag[T ~string](command *cobra.Command, values *[]T, name, usage string, allowed []T) {
	command.Flags().Func(name, usage, func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			value, err := config.Choose(text, allowed)
			if err != nil {
				return err
			}
			*values = append(*values, value)
		}
		return nil
	})
	completeEnum(command, name, allowed)
}

func completeEnum[T ~string](command *cobra.Command, name string, allowed []T) {
	choices := make([]cobra.Completion, len(allowed))
	for i, value := range allowed {
		choices[i] = strings.ToLower(string(value))
	}
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

// refuseEmptyFlags stops a filter that a script left empty from selecting everything.
func refuseEmptyFlags(command *cobra.Command) (err error) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		blank := flag.Value.Type() == "string" && strings.TrimSpace(flag.Value.String()) == ""
		if flag.Name != "comment" && (blank || isList && len(list.GetSlice()) == 0) {
			err = usageErrorf("--%s is empty; give it a value or leave it out", flag.Name)
		}
	})
	return err
}

// orderFlags are shared by the commands that change something.
type orderFlags struct {
	comment string
	asJSON  bool
}

func (f *orderFlags) addTo(command *cobra.Command) {
	command.Flags().StringVarP(&f.comment, "comment", "m", "", "the `reason`, recorded beside your AWS identity")
	command.Flags().BoolVar(&f.asJSON, "json", false, "print the result as JSON")
}
