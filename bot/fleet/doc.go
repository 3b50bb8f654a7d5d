// Package fleet holds only tests: those that run fsd as it is run for months,
// on several machines and many repositories, through crashes, sleeps and full disks.
package fleet
