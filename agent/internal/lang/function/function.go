// Package function holds the functions that a policy calls in control and classes, and runs modules.
// Of itself it changes nothing: what a call sets is in its Result.
package function

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
)

// Kind is what a function gives.
type Kind int

const (
	// Test gives Result.Truth.
	Test Kind = iota
	// Text gives one of Result.Values.
	Text
	// List gives any number of Result.Values.
	List
	// Array gives Result.Elements.
	Array
)

// Host is what functions may use of the host.
type Host struct {
	FS safefs.FS
	// Run executes the commands that compute classes and variables. A non-zero exit is not its error.
	Run func(ctx context.Context, spec command.Spec) (command.Result, error)
	// Rand may be nil, for draws that cannot be predicted.
	Rand *rand.Rand
	// Name is the host's name, with its domain if it has one.
	Name string
	// Addresses are nil to ask the kernel.
	Addresses []netip.Addr
	// Modules is the folder of modules in a policy that sets no ModuleDirectory.
	Modules string
}

// Scope is the policy as far as it has been evaluated.
type Scope interface {
	// Setting returns a control variable, such as ModuleDirectory, in any letter case.
	Setting(name string) (rule.Value, bool)
	// Members returns a variable's value cut into its members, and whether it is defined.
	Members(variable string) ([]string, bool)
	// Classes lists those that are set.
	Classes() []string
}

// Result is what a call gave. All its text is data from the host, except where a Value's Data says less.
type Result struct {
	Truth  bool
	Values []rule.Value
	// Elements are to be set as the assigned name plus their Name, which is like "[key]" or "[1][2]".
	Elements []Variable
	// Failed is true after trouble with the host, or a command's exit status other than 0.
	Failed bool
	// Effects come only from PrepModule.
	Effects Effects
}

// Variable is a name and its value.
type Variable struct {
	Name  string
	Value rule.Value
}

// Function is one built-in function.
type Function struct {
	Name string
	Kind Kind
	// Executes is true if it runs a command or opens a connection.
	Executes bool
	// SetsClasses is true if it may set classes that the policy does not name.
	SetsClasses bool

	// usage names the parameters, with commas between. One in brackets may be left out, and a last one
	// that ends in "..." takes all further arguments, commas included.
	usage string
	// compile reads the arguments, touching nothing, and returns the call itself.
	compile func(r *rule.Reader, arguments []rule.Value) call
}

// call's error is trouble with the host, such as a missing file. Its Result counts all the same.
type call func(ctx context.Context, host *Host, scope Scope) (Result, error)

// Check returns the mistakes in a call at place, and touches nothing. Pending arguments pass.
func (f Function) Check(place rule.Place, arguments []rule.Value) []rule.Problem {
	_, problems := f.prepare(place, arguments)
	return problems
}

// Call evaluates the function. The Result counts unless one of the problems is an error. Trouble with
// the host is only a warning, and makes a test false and a value empty.
func (f Function) Call(ctx context.Context, host *Host, scope Scope, place rule.Place, arguments []rule.Value) (Result, []rule.Problem) {
	run, problems := f.prepare(place, arguments)
	if run == nil {
		return Result{}, problems
	}
	result, err := run(ctx, host, scope)
	if f.Kind == Text && len(result.Values) == 0 {
		result.Values = []rule.Value{{}}
	}
	for i := range result.Values {
		result.Values[i].Place = place
	}
	if err != nil {
		result.Failed = true
		problems = append(problems, rule.Problem{
			Place: place, Problem: fmt.Sprintf("%s: %v", f.Name, err), Warning: ctx.Err() == nil,
			Remedy: "if this is expected on some hosts, guard the call with a class",
		})
	}
	return result, problems
}

// prepare returns no call if there is an error.
func (f Function) prepare(place rule.Place, arguments []rule.Value) (call, []rule.Problem) {
	r := rule.NewReader(rule.Rule{Place: place, Subject: rule.Value{Text: f.Name}, Arguments: arguments}, nil)
	arguments, ok := Arguments(r, f.usage)
	if !ok {
		return nil, r.Finish()
	}
	run, problems := f.compile(r, arguments), r.Finish()
	if slices.ContainsFunc(problems, func(p rule.Problem) bool { return !p.Warning }) {
		run = nil
	}
	return run, problems
}

// data marks text as having come from the host.
func data(text string) rule.Value {
	if text == "" {
		return rule.Value{}
	}
	return rule.Value{Text: text, Data: []command.Span{{End: len(text)}}}
}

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
