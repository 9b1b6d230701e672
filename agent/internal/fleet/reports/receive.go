package reports

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/runlog"
)

const (
	// Reports beyond smallBytes take turns, which bounds the hub's memory. A slow one delays no small one.
	smallBytes   = batchBytes + 32<<10
	largeReports = 4
)

// Receive has a server store the reports of every peer that it trusts, each under that peer's own key.
func (s *Store) Receive(server *peer.Server, now func() time.Time, log func(message string)) {
	answer := func(w http.ResponseWriter, from identity.Peer, last Mark, err error) {
		if err != nil {
			log(fmt.Sprintf("cannot store the reports of %s: %v", from.Name, err))
			http.Error(w, "the hub cannot store reports now; see its log", http.StatusInsufficientStorage)
			return
		}
		peer.WriteJSON(w, last)
	}
	server.Handle("GET "+route, 0, func(w http.ResponseWriter, _ *http.Request, from identity.Peer) {
		last, err := s.Last(from.Fingerprint)
		answer(w, from, last, err)
	})
	large := make(chan struct{}, largeReports)
	server.Handle("POST "+route, reportBytes, func(w http.ResponseWriter, r *http.Request, from identity.Peer) {
		if r.ContentLength < 0 || r.ContentLength > smallBytes {
			select {
			case large <- struct{}{}:
				defer func() { <-large }()
			case <-r.Context().Done():
				return
			}
		}
		var report Report
		if !peer.ReadJSON(w, r, (*sentReport)(&report)) {
			return
		}
		if err := report.check(); err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		last, err := s.Add(from.Fingerprint, report, now())
		answer(w, from, last, err)
	})
}

func (r Report) check() error {
	for _, record := range r.Records {
		switch {
		case record.Version > runlog.Version:
			return fmt.Errorf("records of format %d are too new for this hub; upgrade the hub", record.Version)
		case record.Version < 1 || record.Sequence == 0 || record.Started.IsZero():
			return errors.New("a record lacks its version, sequence or start")
		}
	}
	if r.State != nil && (sizeOf(r.State.Classes) > stateBytes || sizeOf(r.State.Daemon) > stateBytes) {
		return fmt.Errorf("the classes, or the daemon's account, are over %d KiB", stateBytes>>10)
	}
	return nil
}

// sizeOf is the length of a value's JSON. One that has none is never sent or stored.
func sizeOf[T any](value T) int {
	data, _ := json.Marshal(value)
	return len(data)
}

// What an element of a list takes in memory, and how many times its JSON a report may take.
const (
	textBytes, structBytes = 16, 384
	maxSwelling            = 8
)

// listsOfText are the keys of a Report's lists of strings.
var listsOfText = []string{"classes", "names", "anomalous", "anomalies", "incidents", "changes", "defined", "negated"}

// sentReport is a Report that is weighed before it is decoded: 3 MiB of empty findings would take 300.
type sentReport Report

func (r *sentReport) UnmarshalJSON(data []byte) error {
	if weight(data) > maxSwelling*len(data)+4<<10 {
		return errors.New("it has more entries than a report of its size can have")
	}
	return json.Unmarshal(data, (*Report)(r))
}

// weight is what the elements of the lists in valid JSON would take. It allocates only for nesting.
func weight(data []byte) (total int) {
	var each []int // For each open bracket, what an element takes. It is 0 in an object.
	var lastText []byte
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			start := i + 1
			for i++; data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			lastText = data[start:i]
		case '{':
			each = append(each, 0)
		case '[':
			size := structBytes
			if slices.ContainsFunc(listsOfText, func(key string) bool { return key == string(lastText) }) {
				size = textBytes
			}
			each, total = append(each, size), total+size
		case ',':
			total += each[len(each)-1]
		case '}', ']':
			each = each[:len(each)-1]
		}
	}
	return total
}
