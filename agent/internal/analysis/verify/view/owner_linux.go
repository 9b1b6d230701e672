package view

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// request is what a process is told, and response what it replies. Each fills only the fields that it needs.
type (
	request struct {
		// Namespace is the owner's mount namespace, in which nothing may ever be mounted.
		Namespace, Program string
		Ignored            []string
		Layout             Layout
		Input              []byte
		State              State
	}
	response struct {
		Layout Layout
		Output []byte
		State  State
		// Asking is true if a guest has not finished, but wants the state.
		Asking bool
		Err    string
	}
)

// child is a keeper or a guest, as its parent sees it.
type child struct {
	cmd     *exec.Cmd
	orders  *gob.Encoder
	answers *gob.Decoder
	stderr  strings.Builder
}

func start(ctx context.Context, program, role string, attributes *syscall.SysProcAttr) (*child, error) {
	c := &child{cmd: exec.CommandContext(ctx, program, Command, role)}
	c.cmd.SysProcAttr, c.cmd.Stderr = attributes, &c.stderr
	in, err := c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.orders, c.answers = gob.NewEncoder(in), gob.NewDecoder(out)
	return c, c.cmd.Start()
}

func (c *child) ask(o request) (response, error) {
	var a response
	err := c.orders.Encode(o)
	if err == nil {
		err = c.answers.Decode(&a)
	}
	if err != nil {
		c.end()
		return a, fmt.Errorf("the trial ended early: %s", cmp.Or(strings.TrimSpace(c.stderr.String()), c.cmd.ProcessState.String()))
	}
	if a.Err != "" {
		return a, errors.New(a.Err)
	}
	return a, nil
}

func (c *child) end() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait() // It was killed, or has ended before.
}

// View is one copy of the host. The goroutine that opens it must close it.
type View struct {
	Layout Layout
	keeper *child
}

// Open makes a view. Its states leave out the ignored folders. Cancelling ctx ends all that runs in it.
func Open(ctx context.Context, ignored []string) (*View, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("only root can make namespaces and mounts; run it with sudo")
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	namespace, err := mountNamespace()
	if err != nil {
		return nil, err
	}
	runtime.LockOSThread() // Pdeathsig comes when the thread ends that started the child.
	keeper, err := start(ctx, program, keeperRole, &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
		Setsid:     true,
		Pdeathsig:  syscall.SIGKILL,
	})
	if err != nil {
		runtime.UnlockOSThread()
		return nil, fmt.Errorf("cannot make namespaces (%w); in a container, that takes CAP_SYS_ADMIN", err)
	}
	v := &View{keeper: keeper}
	a, err := keeper.ask(request{Namespace: namespace, Program: program, Ignored: ignored})
	if err != nil {
		v.Close()
		return nil, err
	}
	v.Layout = a.Layout
	return v, nil
}

// Run has a new guest do its Work in the view, and returns the output and the state afterwards.
func (v *View) Run(input []byte) ([]byte, State, error) {
	a, err := v.keeper.ask(request{Input: input})
	return a.Output, a.State, err
}

// Close ends the keeper, and with it the kernel ends every process and mount of the view.
func (v *View) Close() {
	v.keeper.end()
	runtime.UnlockOSThread()
}

func mountNamespace() (string, error) { return os.Readlink("/proc/self/ns/mnt") }

// Serve plays a role. It refuses unless Open or a keeper started this process.
func Serve(role string, work Work) error {
	p := parent{gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)}
	switch {
	case role == keeperRole && os.Getpid() == 1:
		return keep(p)
	case role == guestRole && inView():
		return visit(p, work)
	}
	return errors.New("this command is only for envagent itself; use envagent verify")
}

// parent is the owner or the keeper, as its child sees it.
type parent struct {
	orders  *gob.Decoder
	answers *gob.Encoder
}

// reply answers the last order, and waits for the next.
func (p parent) reply(a response, failure error) (request, error) {
	var next request
	if failure != nil {
		a.Err = failure.Error()
	}
	if err := p.answers.Encode(a); err != nil {
		return next, err
	}
	err := p.orders.Decode(&next)
	return next, err
}

func visit(p parent, work Work) error {
	var o request
	if err := p.orders.Decode(&o); err != nil {
		return err
	}
	output, err := work(o.Input, o.Layout, func() (State, error) {
		next, err := p.reply(response{Asking: true}, nil)
		return next.State, err
	})
	if _, err = p.reply(response{Output: output}, err); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
