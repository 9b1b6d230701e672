package verify

import "slices"

// shrink takes members out of a set for as long as the rest still shows a fault, in ever smaller pieces
// (delta debugging). No single member can be taken out of the result, which keeps their order.
func shrink[T any](set []T, shows func([]T) (bool, error)) ([]T, error) {
	for size := (len(set) + 1) / 2; size > 0; {
		before := len(set)
		for i := 0; i < len(set); {
			rest := slices.Concat(set[:i], set[min(i+size, len(set)):])
			shown, err := shows(rest)
			switch {
			case err != nil:
				return nil, err
			case shown:
				set = rest
			default:
				i += size
			}
		}
		if size > 1 {
			size = (min(size, len(set)) + 1) / 2
		} else if len(set) == before {
			break
		}
	}
	return set, nil
}
