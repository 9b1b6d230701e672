package main

import (
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"homeostat/envd/config"
	"homeostat/internal/cli"
	"homeostat/sensors"
)

func packetsCommand() *cobra.Command {
	var asJSON bool
	var local []string
	var configPath string
	cmd := &cobra.Command{
		Use:   "packets FILE --local ADDR_OR_CIDR",
		Short: "Count a capture file's packets as the daemon would",
		Long: `Count a capture file's packets as the daemon would, without touching any state.

FILE is pcap or pcapng, gzipped or not; - is standard input. Packets to a local address
are _in, those from one are _out, and those between other hosts are _fwd.`,
		Example: "  envd packets night.pcap --local 192.0.2.7\n  tcpdump -c 1000 -w - | envd packets - --local 10.0.0.0/8,2001:db8::/32 --json",
		Args:    cli.Args(1, 1),
	}
	cmd.Flags().StringSliceVar(&local, "local", nil, "`address` or network of the host; repeat it, or use commas, for several")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the counts as JSON")
	cmd.Flags().StringVar(&configPath, "config", "", "settings `file` whose [ports] are counted too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		networks, err := parseNetworks(local)
		if err != nil {
			return cli.BadInput(err)
		}
		var ports map[string]uint16
		if configPath != "" {
			settings, err := config.Load(config.Flags{Path: configPath})
			if err != nil {
				return cli.BadInput(err)
			}
			ports = settings.Sensors.Ports
		}
		input := cmd.InOrStdin()
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return cli.BadInput(err)
			}
			defer file.Close()
			input = file
		}
		counts, err := sensors.CountPackets(input, networks, ports)
		if err != nil {
			return cli.BadInput(fmt.Errorf("%s: %w", args[0], err))
		}
		for _, warning := range counts.Warnings {
			cli.Warnf(cmd, "%s: %s", args[0], warning)
		}
		if asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), counts)
		}
		return printPacketCounts(cmd.OutOrStdout(), counts)
	}
	return cmd
}

func parseNetworks(texts []string) (networks []netip.Prefix, err error) {
	const remedy = "write it like --local 192.0.2.7 or --local 2001:db8::/32"
	if len(texts) == 0 {
		return nil, fmt.Errorf("--local is needed, to tell in from out; %s", remedy)
	}
	for _, text := range texts {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			network = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		} else if err != nil {
			return nil, fmt.Errorf("%q is not an address or a network; %s", text, remedy)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// printPacketCounts leaves out the observables that had no packets.
func printPacketCounts(w io.Writer, c sensors.PacketCounts) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Packets read: %d\n\nOBSERVABLE\tPACKETS\n", c.Packets)
	for _, name := range slices.Sorted(maps.Keys(c.Counts)) {
		if c.Counts[name] > 0 {
			fmt.Fprintf(table, "%s\t%d\n", name, c.Counts[name])
		}
	}
	return table.Flush()
}
