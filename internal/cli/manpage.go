package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// manPageCommand is for packaging. The page is made of each command's --help, so the two cannot differ.
func manPageCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man-page",
		Short:  "Print the manual page, in roff",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var page manPage
			page.program(cmd.Root())
			_, err := io.WriteString(cmd.OutOrStdout(), page.String())
			return err
		},
	}
}

type manPage struct{ strings.Builder }

func (p *manPage) program(root *cobra.Command) {
	fmt.Fprintf(p, ".TH %s 1 \"\" Homeostat \"Homeostat manual\"\n.nh\n.ad l\n", strings.ToUpper(root.Name()))
	fmt.Fprintf(p, ".SH NAME\n%s \\- %s\n", root.Name(), roff(root.Short))
	fmt.Fprintf(p, ".SH SYNOPSIS\n.B %s\n.I command\n[flags]\n", root.Name())
	p.WriteString(".SH DESCRIPTION\n")
	p.help(root)
	p.WriteString(".SH COMMANDS\n")
	p.commands(root)
	p.WriteString(".SH EXIT STATUS\nUnless a command says otherwise: 0 is success or yes, 1 is no or a failed job, " +
		"and 2 is a wrong call or bad input.\n")
	p.WriteString(".SH ENVIRONMENT\n")
	p.entry("HOMEOSTAT_STATE_DIR", "The folder that holds all state, unless --state-dir is given.")
	p.entry("HOMEOSTAT_HOST_ROOT", "Where a container has the host's /. envd makes that its root as it starts.")
	p.entry("CFINPUTS", "The folder of envagent's policy, unless -f is given.")
	p.entry("TZ", "The zone of local time.")
	p.entry("NO_COLOR", "If set, output has no colour.")
	p.WriteString(".SH FILES\n")
	p.entry("/etc/homeostat/envd.toml", "The daemon's settings. An ordinary user's are in ~/.config/homeostat.")
	p.entry("/etc/homeostat/inputs", "The agent's policy.")
	p.entry("/var/lib/homeostat", "What both have learned and recorded. An ordinary user's is in ~/.local/state/homeostat.")
	p.entry("/run/homeostat", "The classes that the daemon publishes.")
	other := "envd"
	if root.Name() == other {
		other = "envagent"
	}
	fmt.Fprintf(p, ".SH SEE ALSO\n.BR %s (1),\nand the whole manual in\n"+
		".I share/doc/homeostat\nunder /usr, or wherever this program is installed.\n", other)
}

func (p *manPage) commands(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		fmt.Fprintf(p, ".SS %s\n", roff(cmd.UseLine()))
		if cmd.Name() == "completion" { // Packages install the completions, so the long instructions are not needed.
			fmt.Fprintln(p, roff(cmd.Short+": bash, zsh, fish or powershell."))
			continue
		}
		p.help(cmd)
		p.commands(cmd)
	}
}

func (p *manPage) help(cmd *cobra.Command) {
	text := cmd.Long
	if text == "" {
		text = cmd.Short + "."
	}
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		p.paragraph(paragraph)
	}
	if cmd.Example != "" {
		p.paragraph("Examples:\n" + cmd.Example)
	}
	cmd.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && flag.Name != "help" {
			p.flag(flag)
		}
	})
}

// paragraph keeps the line breaks of text that has indented lines, as tables and examples have.
func (p *manPage) paragraph(text string) {
	if strings.Contains("\n"+text, "\n ") {
		fmt.Fprintf(p, ".PP\n.nf\n%s\n.fi\n", roff(text))
		return
	}
	fmt.Fprintf(p, ".PP\n%s\n", roff(text))
}

func (p *manPage) flag(flag *pflag.Flag) {
	// pflag gives the names, their argument, three spaces or more, and the meaning with its default.
	alone := pflag.NewFlagSet("", pflag.ContinueOnError)
	alone.AddFlag(flag)
	names, meaning, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "   ")
	p.entry(names, strings.Join(strings.Fields(meaning), " "))
}

func (p *manPage) entry(term, meaning string) {
	fmt.Fprintf(p, ".TP\n\\fB%s\\fR\n%s\n", roff(term), roff(meaning))
}

// roff escapes text so that no line is a request, and what is copied from the page works in a shell.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "^", `\(ha`, "~", `\(ti`, "\n", "\n\\&").Replace(text)
}
