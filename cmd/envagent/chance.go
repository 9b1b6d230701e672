package main

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/internal/cli"
	"homeostat/internal/units"
)

// orderFlags adds --order, --delay and --seed.
func orderFlags(cmd *cobra.Command, o *agent.RunOptions) {
	flags := cmd.Flags()
	flags.StringVar(&o.Order, "order", "", "take the rules in this `order`: written, random or critical (default RuleOrder, else written)")
	cli.Choices(cmd, "order", "written", "random", "critical")
	flags.Func("delay", "wait a random time up to this `duration` before each rule (default RuleDelay)", func(text string) error {
		delay, err := units.ParseDuration(text)
		o.Delay = &delay
		return err
	})
	flags.Func("seed", "repeat the random choices of the run that reported this `number`", func(text string) error {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return errors.New("give a whole number from 0 up, such as the seed in a run's JSON")
		}
		o.Seed = &seed
		return nil
	})
}
