package sandbox

import (
	"context"
	"errors"
	"os/exec"

	"fsd/loop/sandbox/inside"
)

func (s *Sandbox) openContainer(context.Context) error { return errors.ErrUnsupported }
func (s *Sandbox) openSeatbelt(context.Context) error  { return errors.ErrUnsupported }
func (s *Sandbox) launchContainer(context.Context, *firstProcess, *Box, inside.Setup) error {
	return errors.ErrUnsupported
}
func (s *Sandbox) seatbeltCommand(*Box, string) (*exec.Cmd, error) { return nil, errors.ErrUnsupported }
