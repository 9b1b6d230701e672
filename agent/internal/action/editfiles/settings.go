package editfiles

import (
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

const (
	// Sizes are in bytes.
	defaultTextSize   = 10_000
	defaultBinarySize = 10_000_000
	largestSize       = 64 << 20
)

// settings are the commands that hold for a whole block, wherever in it they stand. The engine has
// taken those that every section has, such as DefineClasses.
type settings struct {
	autoCreate, warnIfMissing, binary, inPlace bool
	// maxSize bounds the file before and after editing. sizeSetting names the control variable that gave it.
	maxSize     int
	sizeSetting string

	noBackup, stampBackup bool
	repository            placing.Repository

	// umask is nil unless the block has one.
	umask    *int
	useShell bool

	validators []command.Spec
	// leftVariables are the names that ExpandVariables leaves as they are.
	leftVariables []string

	selection selection.Selection
}

func isSetting(command string) bool {
	return slices.Contains([]string{
		"AutoCreate", "WarnIfFileMissing", "EditMode", "Backup", "Repository", "Umask", "UseShell",
		"Recurse", "Filter", "Include", "Exclude", "Ignore", "AutomountDirectResources", "Validate", "LeaveVariables",
	}, command)
}

// defaults reads what control says for all blocks.
func (c *compiler) defaults() {
	s := &c.action.settings
	s.useShell = true
	c.limitSize("EditfileSize", defaultTextSize)
	if v, ok := c.Policy.Setting("Repository"); ok {
		s.repository = placing.RepositoryOf(c.Reader, v)
	}
	if v, ok := c.Policy.Setting("WriteInPlace"); ok {
		s.inPlace = c.Truth(v, "WriteInPlace", false)
	}
}

func (c *compiler) limitSize(setting string, size int) {
	if v, ok := c.Policy.Setting(setting); ok {
		size = c.Number(v, setting, size, 0, 1<<31-1)
	}
	if size == 0 || size > largestSize {
		size = largestSize
	}
	c.action.maxSize, c.action.sizeSetting = size, setting
}

func (c *compiler) settings(edits []rule.Edit) {
	for edit := range rule.EveryEdit(edits) {
		c.setting(edit)
	}
	for edit := range rule.EveryEdit(edits) {
		if edit.Command == "AutoCreate" && c.action.umask == nil {
			c.Advise(edit.Place, "a file that AutoCreate makes has mode 600", `add Umask "077" to say so, or Umask "022" if others are to read it`)
		}
	}
}

func (c *compiler) setting(edit rule.Edit) {
	s, v := &c.action.settings, argument(edit)
	switch edit.Command {
	case "AutoCreate":
		s.autoCreate = true
	case "WarnIfFileMissing":
		s.warnIfMissing = true
	case "EditMode":
		if s.binary = c.OneOf(v, edit.Command, "Text", "Text", "Binary") == "Binary"; s.binary {
			c.limitSize("EditBinaryFileSize", defaultBinarySize)
		}
	case "Backup":
		kind := c.OneOf(v, edit.Command, "true", "true", "on", "single", "one", "false", "off", "timestamp", "stamp")
		s.noBackup, s.stampBackup = kind == "false" || kind == "off", strings.HasSuffix(kind, "stamp")
	case "Repository":
		s.repository = placing.RepositoryOf(c.Reader, v)
	case "Umask":
		mask, err := strconv.ParseUint(v.Text, 8, 9)
		if err != nil {
			c.Fail(v, "Umask cannot be "+strconv.Quote(v.Text), `give an octal number such as "022"`)
		}
		s.umask = new(int(mask))
	case "UseShell":
		s.useShell = c.Truth(v, edit.Command, true)
	case "Validate":
		s.validators = append(s.validators, shell.Validator(c.Reader, v))
	case "LeaveVariables":
		s.leftVariables = append(s.leftVariables, strings.Fields(strings.ReplaceAll(v.Text, ",", " "))...)
	case "Recurse":
		s.selection.Depth = selection.Depth(c.Reader, v)
	case "Filter":
		s.selection.AddFilter(c.Reader, v)
	case "Include":
		s.selection.Include = append(s.selection.Include, c.Defined(v, edit.Command))
	case "Exclude":
		s.selection.Exclude = append(s.selection.Exclude, c.Defined(v, edit.Command))
	case "Ignore":
		s.selection.Ignore = append(s.selection.Ignore, c.Defined(v, edit.Command))
	case "AutomountDirectResources":
		c.refuse(edit, "AutomountDirectResources manages NFS mounts, which is not carried out",
			"write the map's lines with AppendIfNoSuchLine")
	}
}
