package main

import (
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fsd/cmd/fsd/server"
	"fsd/cmd/fsd/service"
	"fsd/config"
	"fsd/loop/agent"
)

func init() { register("fsd", serviceCommand) }

func serviceCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Keep `fsd serve` running, as a systemd or launchd service of your own",
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	add := func(use, short string, do func(*cobra.Command, config.Machine, service.Manager) error) {
		cmd.AddCommand(&cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, _ []string) error {
			m, err := a.machine()
			if err != nil {
				return err
			}
			manager, err := service.For(runtime.GOOS, m.StateDir)
			if err != nil {
				return err
			}
			return do(cmd, m, manager)
		}})
	}
	add("install", "Start the service now and at each login, with this shell's settings", a.installService)
	add("uninstall", "Stop the service and remove it", uninstallService)
	add("status", "Say whether the service is running, and print its console's link", serviceStatus)
	return cmd
}

func (a *app) installService(cmd *cobra.Command, m config.Machine, manager service.Manager) error {
	if m.GitHub.AppID == 0 {
		return errNoApp
	}
	if _, err := agent.NewTeam(m); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s := service.Service{Command: []string{self, "serve"}, Env: service.Environment(m), Grace: defaultDrain + 30*time.Second}
	for _, flag := range []string{"agent-cmd", "claude-cmd"} {
		if f := cmd.Flag(flag); f.Changed {
			s.Command = append(s.Command, "--"+flag+"="+f.Value.String())
		}
	}
	if err := errors.Join(os.MkdirAll(m.StateDir, 0o700), manager.Install(cmd.Context(), s)); err != nil {
		return err
	}
	person().Say("Installed %s, and started it.\nIt has these variables from this shell, in a file that only you can read: %s.\n%s",
		manager.File, strings.Join(slices.Sorted(maps.Keys(s.Env)), ", "), manager.Hint)
	return nil
}

func uninstallService(cmd *cobra.Command, _ config.Machine, manager service.Manager) error {
	if err := manager.Uninstall(cmd.Context()); err != nil {
		return err
	}
	person().Say("Stopped the service and removed it. Its settings and its database stay.")
	return nil
}

func serviceStatus(cmd *cobra.Command, m config.Machine, manager service.Manager) error {
	if running, err := manager.Running(cmd.Context()); err != nil {
		return err
	} else if !running {
		return errors.New("the service is not running. " + manager.Hint)
	}
	person().Say("The service is running. %s", manager.Hint)
	if link, err := os.ReadFile(server.LinkFile(m)); err == nil {
		person().Say("The console is at %s", strings.TrimSpace(string(link)))
	}
	return nil
}
