package policy

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"homeostat/agent/internal/lang/parse"
)

// strategy sets one of its classes, drawn by weight. The draw waits until one of them is needed,
// so that later blocks of the same name can add to it.
type strategy struct {
	classes []string
	weights []int
	causes  []string
	drawn   bool
}

func (x *expander) addStrategy(block *parse.Definition, when condition) {
	name := x.value(block.Name)
	st := x.strategies[name.Text]
	if st == nil {
		st = &strategy{}
		x.strategies[name.Text] = st
	}
	if st.drawn {
		x.failIf(when.now != no, name.Place, "the strategy "+name.Text+" was already drawn, since a class of it is used above",
			"move this block up, beside the first")
	}
	for _, entry := range block.Entries {
		c := when.and(x.soundGuard(entry.Guard))
		v := x.value(entry.Value)
		weight, err := strconv.ParseUint(v.Text, 10, 31)
		if err != nil && !v.Pending {
			x.fail(v.Place, fmt.Sprintf("a weight cannot be %q", v.Text), `give a whole number, as in "3"`)
		}
		x.outline.strategy(name.Text, entry.Key, c, weight > 0 || v.Pending)
		if c.now != no || x.survey != nil {
			st.classes, st.weights = append(st.classes, entry.Key), append(st.weights, int(weight))
			st.causes = union(st.causes, c.causes)
			x.undrawn[classKey(entry.Key)] = st
		}
	}
}

func (s *Scope) draw(st *strategy) {
	if st.drawn {
		return
	}
	st.drawn = true
	var total int64
	for _, weight := range st.weights {
		total += int64(weight)
	}
	pick := rand.Int64N
	if s.env.Rand != nil {
		pick = s.env.Rand.Int64N
	}
	lot := pick(max(total, 1))
	for i, class := range st.classes {
		c := condition{now: truthOf(lot >= 0 && lot < int64(st.weights[i])), withoutFeed: maybe, causes: st.causes}
		if s.survey != nil {
			c.now = maybe
		}
		lot -= int64(st.weights[i])
		delete(s.undrawn, classKey(class))
		s.defineIf(class, c)
	}
}
