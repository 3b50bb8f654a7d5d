package interview

import "path"

// Script returns the path of the script that a project's first task writes, if it has no gate.
func (m Material) Script() string { return path.Join(m.Dir, "unit-test") }
