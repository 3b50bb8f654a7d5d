package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"fsd/cmd/fsd/server"
	"fsd/config"
	"fsd/loop/store"
)

func init() {
	register("fsd", dbCommand)
	register("fsd db", dbBackupCommand)
	register("fsd db", dbCopyCommand)
}

func dbCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:   "db",
		Short: "Back up the App's database, or move it to PostgreSQL",
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

func dbBackupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the database to a new SQLite file, even while fsd is serving",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if strings.Contains(args[0], "://") {
				return usageError{errors.New("a backup goes to a file; `fsd db copy` takes a URL")}
			}
			return a.withDatabase(cmd.Context(), func(_ config.Machine, db *store.Store) error {
				if err := db.Backup(cmd.Context(), args[0]); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), "Backed up to", printable(args[0]))
				return nil
			})
		},
	}
}

func dbCopyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "copy URL",
		Short: "Copy the database into an empty PostgreSQL database",
		Long: `Copy the database into an empty PostgreSQL database, all or nothing.

Stop fsd first. A password may come from PGPASSWORD in place of the URL.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !strings.Contains(args[0], "://") {
				return usageError{errors.New("a copy goes to a postgres:// URL; `fsd db backup` writes a file")}
			}
			ctx := cmd.Context()
			return a.withDatabase(ctx, func(m config.Machine, db *store.Store) error {
				// Whatever a server did after the copy would be done, and paid for, again.
				release, err := server.Claim(m)
				if err != nil {
					return err
				}
				to, err := store.Open(ctx, args[0])
				if err == nil {
					err = errors.Join(db.CopyTo(ctx, to), to.Close())
				}
				if err == nil {
					fmt.Fprintln(cmd.OutOrStdout(), "Copied. Set FSD_DATABASE_URL or database_url to that URL, and start fsd again.")
				}
				return errors.Join(err, release())
			})
		},
	}
}

var errNoDatabase = errors.New("there is no database yet; `fsd serve` makes it")

// withDatabase opens the database of `fsd serve`, which must exist.
func (a *app) withDatabase(ctx context.Context, use func(config.Machine, *store.Store) error) error {
	m, err := a.machine()
	if err != nil {
		return err
	}
	db, err := store.OpenReader(ctx, m.Database())
	if errors.Is(err, fs.ErrNotExist) {
		return errNoDatabase
	} else if err != nil {
		return err
	}
	return errors.Join(use(m, db), db.Close())
}
