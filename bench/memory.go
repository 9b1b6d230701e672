package main

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"homeostat/internal/testutil/workload"
)

// budgetServices is how many services the budget for memory is stated for.
const budgetServices = 50

// memory measures a daemon on the loaded host, once it has told of a dead service by mail, with a graph, and over HTTPS.
func memory(b bench) (table, error) {
	var load workload.Load
	defer load.Stop()
	b.services = budgetServices - 1
	listener, err := b.fill(&load)
	if err != nil {
		return table{}, err
	}
	defer listener.Close()
	defer keepDoing(func() { load.Stir(b.services); visit(listener) })()
	service, err := workload.NewService("victim")
	if err != nil {
		return table{}, err
	}
	doomed := service.Command("sleep", "infinity")
	if err := doomed.Start(); err != nil {
		return table{}, err
	}
	kill := process{cmd: doomed}.stop
	defer kill()

	var posts atomic.Int32
	hook := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	defer hook.Close()
	dir, err := b.folder("memory")
	if err != nil {
		return table{}, err
	}
	// The system's certificates are loaded too, from their folder.
	err = errors.Join(err, os.Setenv("SSL_CERT_FILE", dir+"/hook.pem"),
		os.WriteFile(dir+"/hook.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw}), 0o600),
		os.WriteFile(dir+"/sendmail", []byte("#!/bin/sh\ngrep -q svc_up_victim && touch \"$0.told\"; cat >/dev/null\n"), 0o700),
		os.WriteFile(dir+"/envd.toml", fmt.Appendf(nil, "[mail]\nsendmail = %q\nto = ['root@localhost']\n[[notify]]\nurl = %q\n", dir+"/sendmail", hook.URL), 0o600))
	if err != nil {
		return table{}, err
	}
	daemon, err := b.startEnvd(dir, "--config", dir+"/envd.toml", "--interval", "250ms")
	if err != nil {
		return table{}, err
	}
	defer daemon.stop()
	result := table{fmt.Sprintf("Memory, with %d busy services", budgetServices), [][]string{{"envd", "resident MiB", "peak MiB"}}}
	var taken int64
	measure := func(when string, samples int64) (err error) {
		for until := taken + samples; taken < until && err == nil; time.Sleep(time.Second) {
			taken, err = daemon.sample()
		}
		proc, findErr := procfs.NewProc(daemon.cmd.Process.Pid)
		status, statusErr := proc.NewStatus()
		result.rows = append(result.rows, []string{when, mebibytes(int(status.VmRSS)), mebibytes(int(status.VmHWM))})
		return errors.Join(err, findErr, statusErr)
	}
	if err := measure("once it has learned", 2*trained); err != nil {
		return table{}, err
	}
	kill()
	err = daemon.await("the notifications", func() bool { _, err := os.Stat(dir + "/sendmail.told"); return err == nil && posts.Load() > 0 })
	if err == nil {
		err = measure("after the notifications", 40)
	}
	return result, err
}
