package plaintext

// Capped keeps the start of what a program prints. Writing never fails, so the program is not blocked.
type Capped struct {
	// Limit is in bytes.
	Limit int
	// Full, if set, is called at each write that does not fit.
	Full func()

	Text []byte
	// Cut is true once something has been left out.
	Cut bool
}

func (c *Capped) Write(p []byte) (int, error) {
	room := min(c.Limit-len(c.Text), len(p))
	if c.Text = append(c.Text, p[:room]...); room < len(p) {
		if c.Cut = true; c.Full != nil {
			c.Full()
		}
	}
	return len(p), nil
}
