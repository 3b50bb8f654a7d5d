package storetest

import "time"

// MakeItNoon moves this process to a time zone in which it is now noon, so that
// no day's spend is reset during a test. Call it from TestMain.
func MakeItNoon() {
	now := time.Now()
	noon := now.Truncate(24 * time.Hour).Add(12 * time.Hour)
	time.Local = time.FixedZone("noon", int(noon.Sub(now).Round(time.Hour).Seconds()))
}
