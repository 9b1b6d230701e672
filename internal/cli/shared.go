package cli

import (
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"homeostat/internal/state/statedir"
)

// StateDirFlag adds --state-dir to root and all its subcommands. Pass its value to statedir.Resolve.
func StateDirFlag(root *cobra.Command) *string {
	return root.PersistentFlags().String("state-dir", "",
		"`folder` that holds all state (default $"+statedir.EnvVar+", else the system's or your own)")
}

// AddGroup adds commands to root, under a heading of its help.
func AddGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// PrintJSON writes a report as indented JSON.
func PrintJSON(w io.Writer, report any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Colour reports whether w is a terminal whose user has not declined colour.
func Colour(w io.Writer) bool {
	return IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
