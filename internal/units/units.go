// Package units names what an observable is measured in.
package units

// Unit is a base unit. Its text appears in the feed and in JSON reports.
type Unit string

// The units that observables are measured in.
const (
	Number         Unit = ""
	Count          Unit = "count"
	Percent        Unit = "percent"
	Bytes          Unit = "bytes"
	BytesPerSecond Unit = "bytes/s"
	PerSecond      Unit = "1/s"
	Seconds        Unit = "seconds"
	Celsius        Unit = "celsius"
)
