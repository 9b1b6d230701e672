package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"homeostat/agent/internal/rule"
)

// ruleNames gives each rule the name under which its lock and its count in the circuit breaker are kept. A name comes
// from what the rule says, not from where it stands, so it survives edits to the rest of the policy.
// Values from the host are left out, since they vary from run to run.
type ruleNames struct {
	// seen tells apart the rules of one run that say the same.
	seen map[[sha256.Size]byte]int
	text []byte
}

func (n *ruleNames) next(r rule.Rule) string {
	n.text = append(n.text[:0], r.Section.String()...)
	n.add(r.Subject, r.Target)
	if r.Restart != nil {
		n.add(*r.Restart)
	}
	n.text = strconv.AppendBool(strconv.AppendBool(n.text, r.Children), r.Force)
	n.add(r.Arguments...)
	for _, option := range r.Options {
		n.add(rule.Value{Text: option.Name}, option.Value)
	}
	n.addEdits(r.Edits)
	sum := sha256.Sum256(n.text)
	if n.seen == nil {
		n.seen = map[[sha256.Size]byte]int{}
	}
	n.seen[sum]++
	return hex.EncodeToString(sum[:12]) + "." + strconv.Itoa(n.seen[sum])
}

func (n *ruleNames) addEdits(edits []rule.Edit) {
	for _, edit := range edits {
		n.add(rule.Value{Text: edit.Command})
		n.add(edit.Arguments...)
		n.addEdits(edit.Body)
	}
}

func (n *ruleNames) add(values ...rule.Value) {
	for _, v := range values {
		from := 0
		for _, data := range v.Data {
			n.text = append(append(n.text, v.Text[from:max(from, data.Start)]...), 1)
			from = data.End
		}
		n.text = append(append(n.text, v.Text[from:]...), 0)
	}
}
