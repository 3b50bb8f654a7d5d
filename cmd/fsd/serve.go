package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"fsd/cmd/fsd/server"
)

func init() { register("fsd", serveCommand) }

func serveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the GitHub App",
		RunE: func(cmd *cobra.Command, _ []string) error {
			m, err := a.machine()
			if err != nil {
				return err
			}
			if m.GitHub.AppID == 0 {
				return errors.New("there is no GitHub App yet; `fsd setup` registers one")
			}
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			s, err := server.Start(cmd.Context(), server.Options{Machine: m, Reload: a.machine, Log: log})
			if err != nil {
				return err
			}
			log.Info("serving", "app", s.Bot.Self().Slug, "listen", s.URL, "sandbox", s.Sandbox.Kind())
			cmd.Println("Console:", s.ConsoleURL)
			return errors.Join(s.Run(cmd.Context()), s.Close())
		},
	}
}
