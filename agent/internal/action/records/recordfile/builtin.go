package recordfile

import "path"

// BuiltInNames lists the formats that need no declaration.
func BuiltInNames() []string {
	return []string{"services", "hosts", "fstab", "sysctl", "sshd", "keyvalue", "keyword"}
}

// NameFor returns the built-in format that a file's name implies, or "".
func NameFor(file string) string {
	switch name, folder := path.Base(file), path.Base(path.Dir(file)); {
	case name == "services", name == "hosts", name == "fstab":
		return name
	case name == "sysctl.conf", folder == "sysctl.d":
		return "sysctl"
	case name == "sshd_config", folder == "sshd_config.d":
		return "sshd"
	}
	return ""
}

// BuiltIn returns nil for a name that is not one of BuiltInNames.
func BuiltIn(name string) *Format {
	switch name {
	case "services":
		return services()
	case "hosts":
		return hosts()
	case "fstab":
		return fstab()
	case "sysctl":
		return sysctl()
	case "sshd":
		return sshd()
	case "keyvalue":
		return keyValue()
	case "keyword":
		return keyword()
	}
	return nil
}

func declared(d Declaration) *Format {
	f, mistake := Declare(d)
	if mistake != nil {
		panic(mistake.Err)
	}
	return f
}
