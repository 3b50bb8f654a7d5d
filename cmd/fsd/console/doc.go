// Package console is the web console: it shows what the stores hold, and sends
// people's words to the drivers.
package console
