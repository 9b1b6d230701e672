package mapping

import "homeostat/datasets"

// derive applies a formula at each time that all the inputs have, and keeps the finite results.
func derive(formula func(inputs []float64) float64, inputs ...datasets.Series) datasets.Series {
	most := len(inputs[0].Times)
	out := datasets.Series{Times: make([]int64, 0, most), Values: make([]float64, 0, most)}
	values, next := make([]float64, len(inputs)), make([]int, len(inputs))
times:
	for _, t := range inputs[0].Times {
		for i, s := range inputs {
			for next[i] < len(s.Times) && s.Times[next[i]] < t {
				next[i]++
			}
			if next[i] == len(s.Times) || s.Times[next[i]] != t {
				continue times
			}
			values[i] = s.Values[next[i]]
		}
		if v := formula(values); finite(v) {
			out.Times, out.Values = append(out.Times, t), append(out.Values, v)
		}
	}
	return out
}

// Merge joins two series under the second's name. Where both have a time, both decides the value.
func Merge(a, b datasets.Series, both func(a, b float64) float64) datasets.Series {
	if len(a.Times) == 0 {
		return b
	}
	size := len(a.Times) + len(b.Times)
	out := datasets.Series{Name: b.Name, Times: make([]int64, 0, size), Values: make([]float64, 0, size)}
	add := func(t int64, v float64) { out.Times, out.Values = append(out.Times, t), append(out.Values, v) }
	for i, j := 0, 0; i < len(a.Times) || j < len(b.Times); {
		switch {
		case j == len(b.Times) || i < len(a.Times) && a.Times[i] < b.Times[j]:
			add(a.Times[i], a.Values[i])
			i++
		case i == len(a.Times) || b.Times[j] < a.Times[i]:
			add(b.Times[j], b.Values[j])
			j++
		default:
			add(a.Times[i], both(a.Values[i], b.Values[j]))
			i, j = i+1, j+1
		}
	}
	return out
}

// multiplied shares the series' times, to spare memory, unless a product is too large to keep.
func multiplied(s datasets.Series, factor float64) datasets.Series {
	values := make([]float64, len(s.Values))
	for i, v := range s.Values {
		if values[i] = v * factor; !finite(values[i]) {
			return derive(func(v []float64) float64 { return v[0] * factor }, s)
		}
	}
	return datasets.Series{Times: s.Times, Values: values}
}
