package reports

import (
	"encoding/json"
	"errors"
	"slices"
)

// What an element of a list takes in memory, and how many times its JSON a report may take.
const (
	textBytes, structBytes = 16, 384
	maxSwelling            = 8
)

// listsOfText are the keys of a Report's lists of strings.
var listsOfText = []string{"classes", "names", "anomalous", "anomalies", "changes", "defined", "negated"}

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
