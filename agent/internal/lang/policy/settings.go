package policy

// kind says what a name in control means to the agent.
type kind int

const (
	// ordinary is a variable of the policy's own.
	ordinary kind = iota
	// single is a setting with one value.
	single
	// listed is a setting whose assignments add members.
	listed
	// needless is a setting of cfengine 2 that changes nothing here.
	needless
	// unsupported is a setting of cfengine 2 that would change what rules do.
	unsupported
)

// settingKind takes a name in lower case.
func settingKind(name string) kind {
	switch name {
	case "actionsequence", "addclasses", "addinstallable", "addinstallables", "abortclasses", "access", "schedule",
		"methodparameters", "methodpeers", "pokepeers", "pokeclasses", "allowredefinitionof", "maintenancewindows":
		return listed
	case "split", "domain", "site", "faculty", "sysadm", "methodname", "moduledirectory", "ifelapsed", "expireafter",
		"splaytime", "inform", "syslog", "syslogfacility", "dryrun", "verbose", "repository", "writeinplace",
		"editfilesize", "checksumupdates", "checksumpurge", "sensiblesize", "sensiblecount", "defaultpkgmgr",
		"defaultcopytype", "compresscommand", "ruleorder", "ruledelay",
		"pokepolicy", "smtpserver", "emailto", "emailfrom", "emailmaxlines":
		return single
	case "timezone", "netmask", "interfacename", "nfstype", "mountpattern", "homepattern", "checksumdatabase",
		"lastseen", "lastseenexpireafter", "skipidentify", "hostnamekeys", "bindtointerface", "fullencryption",
		"secureinput", "warnings", "showactions", "logdirectory", "logtidyhomefiles", "outputprefix", "exclamation",
		"auditing", "maxcfengines", "checkalias", "methodaccess", "childlibpath", "binarypaddingchar",
		"suspiciousnames", "fileextensions", "spooldirectories", "nonalphanumfiles", "warnnonuserfiles",
		"warnnonownerfiles", "warnnonusermail", "warnnonownermail", "emptyresolvconf":
		return needless
	case "excludecopy", "excludecopies", "excludelink", "excludelinks", "copylinks", "linkcopies", "singlecopy",
		"autodefine", "deletenonuserfiles", "deletenonownerfiles", "deletenonusermail", "deletenonownermail":
		return unsupported
	}
	return ordinary
}
