// Package proof holds the tests of fsd's six promises, which docs/promises.md
// states. They drive the real bot (rig_test.go) and judge it from outside, by
// what the stand-in GitHub and the store hold.
//
// promises_test.go has a test named for each promise, and unlucky_test.go one
// for each fault that takes a misbehaving GitHub; both set their scenes with
// scene_test.go. crash_test.go tells one whole story while a plug
// (plug_test.go) is pulled at the bot's writes, and kill_test.go tells it to the
// real program under kill -9. simulation_test.go plays seeded histories of people
// (moves_test.go) in bad weather (weather_test.go), before a judge
// (judge_test.go, rest_test.go).
package proof
