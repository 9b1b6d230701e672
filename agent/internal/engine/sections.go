package engine

import (
	"homeostat/agent/internal/action/alerts"
	"homeostat/agent/internal/action/copying"
	"homeostat/agent/internal/action/directories"
	"homeostat/agent/internal/action/disable"
	"homeostat/agent/internal/action/disks"
	"homeostat/agent/internal/action/editfiles"
	"homeostat/agent/internal/action/files"
	"homeostat/agent/internal/action/links"
	"homeostat/agent/internal/action/packages"
	"homeostat/agent/internal/action/processes"
	"homeostat/agent/internal/action/records"
	"homeostat/agent/internal/action/services"
	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/action/tidy"
	"homeostat/agent/internal/rule"
)

// compilerOf returns nil for a section that is not carried out.
func compilerOf(section string) rule.Compiler {
	switch section {
	case "alerts":
		return alerts.Compile
	case "editfiles":
		return editfiles.Compile
	case "packages":
		return packages.Compile
	case "processes":
		return processes.Compile
	case "records":
		return records.Compile
	case "services":
		return services.Compile
	case "shellcommands":
		return shell.Compile
	case "copy":
		return copying.Compile
	case "disable":
		return disable.Compile
	case "links":
		return links.Compile
	case "tidy":
		return tidy.Compile
	case "files":
		return files.Compile
	case "directories":
		return directories.Compile
	case "disks", "required":
		return disks.Compile
	case "methods":
		return compileMethod
	}
	return nil
}
