package cli

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// allowSynonyms lets a command that has one flag of a pair answer to the other too, so that nobody
// has to remember which of the two words it took.
func allowSynonyms(cmd *cobra.Command) {
	flags, meant := cmd.Flags(), map[string]string{}
	for _, pair := range [][2]string{{"from", "since"}, {"to", "until"}} {
		for i, name := range pair {
			if other := pair[1-i]; flags.Lookup(name) != nil && flags.Lookup(other) == nil {
				meant[other] = name
			}
		}
	}
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, typed string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(meant[typed], typed))
	})
	for _, child := range cmd.Commands() {
		allowSynonyms(child)
	}
}
