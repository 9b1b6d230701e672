package envd

// page serves the web page and /metrics.
type page struct{}

func newPage(*server, func(string)) *page { return &page{} }
func (*page) listen()                     {}
func (*page) update()                     {}
func (*page) close()                      {}
