// Package sections is the one table of a policy's sections. To add an action, put its rule.Section in Actions.
package sections

import (
	"slices"

	"homeostat/agent/internal/action/alerts"
	"homeostat/agent/internal/action/copying"
	"homeostat/agent/internal/action/directories"
	"homeostat/agent/internal/action/disable"
	"homeostat/agent/internal/action/disks"
	"homeostat/agent/internal/action/editfiles"
	"homeostat/agent/internal/action/files"
	"homeostat/agent/internal/action/links"
	"homeostat/agent/internal/action/methods"
	"homeostat/agent/internal/action/packages"
	"homeostat/agent/internal/action/processes"
	"homeostat/agent/internal/action/records"
	"homeostat/agent/internal/action/services"
	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/action/tidy"
	"homeostat/agent/internal/rule"
)

// Actions are the sections that are carried out, in the order in which checks go through them.
var Actions = rule.Table{
	files.Section,
	directories.Section,
	copying.Section,
	links.Section,
	tidy.Section,
	disable.Section,
	editfiles.Section,
	processes.Section,
	shell.Section,
	packages.Section,
	services.Section,
	disks.Section,
	methods.Section,
	records.Section,
	alerts.Section,
}

// The sections that declare, and do not act.
var (
	Control    = &rule.Section{Name: "control", Syntax: rule.Variables}
	Classes    = &rule.Section{Name: "classes", Alias: "groups", Syntax: rule.Classes}
	Import     = &rule.Section{Name: "import", Syntax: rule.Names}
	Strategies = &rule.Section{Name: "strategies", Syntax: rule.Strategies}
	Filters    = &rule.Section{Name: "filters", Syntax: rule.Filters}
	Formats    = &rule.Section{Name: "formats", Syntax: rule.Formats}
	Ignore     = &rule.Section{Name: "ignore", Syntax: rule.Names}
	Admit      = &rule.Section{Name: "admit", Alias: "grant", Syntax: rule.Access, Options: "root encrypt"}
	Deny       = &rule.Section{Name: "deny", Syntax: rule.Access, Options: "root encrypt"}
)

// Records is the action that uses Formats, and whose protect= binds all others.
var Records = records.Section

const (
	editFstab   = "manage NFS mounts by editing /etc/fstab with editfiles"
	editNetwork = "copy or edit the system's network settings"
)

var unsupported = rule.Table{
	{Name: "acl", Syntax: rule.ACLs, Unsupported: "run setfacl from shellcommands"},
	{Name: "resolve", Syntax: rule.Addresses, Unsupported: "edit /etc/resolv.conf with editfiles"},
	{Name: "scli", Syntax: rule.Names, Options: shell.Section.AllOptions(), Unsupported: "run scli from shellcommands"},
	{Name: "interfaces", Syntax: rule.Names, Options: "netmask broadcast address" + rule.CommonOptions, Unsupported: editNetwork},
	{Name: "broadcast", Syntax: rule.Names, Unsupported: editNetwork},
	{Name: "defaultroute", Syntax: rule.Addresses, Unsupported: editNetwork},
	{Name: "unmount", Syntax: rule.Paths, Options: "deletedir deletefstab force" + rule.CommonOptions, Unsupported: editFstab},
	{Name: "mountables", Syntax: rule.Names, Options: "mode mountoptions readonly" + rule.CommonOptions, Unsupported: editFstab},
	{Name: "miscmounts", Syntax: rule.Mounts, Options: "mode mountoptions readonly" + rule.CommonOptions, Unsupported: editFstab},
	{Name: "homeservers", Syntax: rule.Names, Unsupported: editFstab},
	{Name: "binservers", Syntax: rule.Names, Unsupported: editFstab},
	{Name: "mailserver", Syntax: rule.Names, Unsupported: editFstab},
}

// All is the whole table.
var All = slices.Concat(rule.Table{Control, Classes, Import, Strategies, Filters, Formats, Ignore, Admit, Deny}, Actions, unsupported)

// OfRecord is All.Find for a name in a run's record. One that this release does not know has no traits.
func OfRecord(name string) *rule.Section {
	if s := All.Find(name); s != nil {
		return s
	}
	return &rule.Section{Name: name}
}
