package function

// Lookup finds a function by its usual spelling.
func Lookup(name string) (Function, bool) {
	f := definition(name)
	f.Name = name
	return f, f.compile != nil
}

func definition(name string) Function {
	switch name {
	case "FileExists", "IsDir", "IsLink", "IsPlain":
		return Function{usage: "path...", compile: fileTest}
	case "IsNewerThan", "AccessedBefore", "ChangedBefore":
		return Function{usage: "path,other", compile: compareTimes}
	case "ReturnsZero", "ReturnsZeroShell":
		return Function{Executes: true, usage: "command...", compile: returnsZero}
	case "PrepModule":
		return Function{Executes: true, SetsClasses: true, usage: "module,[arguments...]", compile: prepModule}
	case "IPRange":
		return Function{usage: "range", compile: ipRange}
	case "HostRange":
		return Function{usage: "prefix,first-last", compile: hostRange}
	case "UserExists", "GroupExists":
		return Function{usage: "name", compile: accountExists}
	case "IsDefined":
		return Function{usage: "variable", compile: isDefined}
	case "Strcmp", "IsGreaterThan", "IsLessThan":
		return Function{usage: "text,other", compile: compareTexts}
	case "Regcmp":
		return Function{usage: "regex,text", compile: regcmp}
	case "ClassMatch":
		return Function{usage: "regex...", compile: classMatch}
	case "ExecResult", "ExecShellResult":
		return Function{Kind: Text, Executes: true, usage: "command...", compile: execResult}
	case "ReadTCP":
		return Function{Kind: Text, Executes: true, usage: "host,port,request,bytes", compile: readTCP}
	case "RandomInt":
		return Function{Kind: Text, usage: "low,high", compile: randomInt}
	case "ReadFile":
		return Function{Kind: Text, usage: "file,[bytes]", compile: readFile}
	case "ReadList":
		return Function{Kind: List, usage: "file,lines,comment,[bytes]", compile: readList}
	case "ReadArray", "ReadTable":
		return Function{Kind: Array, usage: "file,format,separator,comment,[bytes]", compile: readArray}
	case "A":
		return Function{Kind: Array, usage: "key,value...", compile: associate}
	case "SelectPartitionLeader":
		return Function{Kind: Text, usage: "file,comment,choice,size", compile: selectPartition}
	case "SelectPartitionNeighbours", "SelectPartitionNeighbors":
		return Function{Kind: List, usage: "file,comment,choice,size", compile: selectPartition}
	}
	return Function{}
}
