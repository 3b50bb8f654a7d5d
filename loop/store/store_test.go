package store

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"fsd/loop/store/storetest"
)

func TestOpening(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		is(t, errOf(OpenReader(t.Context(), target)), fs.ErrNotExist)
		var together sync.WaitGroup
		for range 3 {
			together.Go(func() {
				s, err := Open(t.Context(), target)
				if err == nil {
					err = errors.Join(s.Ping(t.Context()), s.Close())
				}
				equal(t, "error", err, nil)
			})
		}
		together.Wait()
		must(node(t, target).writer.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)"))
		is(t, errOf(Open(t.Context(), target)), ErrNewer)
	})
}

func TestChangedTellsOfOtherProcesses(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		writer, reader := node(t, target), must(OpenReader(t.Context(), target))
		defer reader.Close()
		for i := range 3 {
			own, others := writer.Changed(), reader.Changed()
			check(t, writer.Put(t.Context(), "", "n", i))
			select {
			case <-own:
			default:
				t.Error("the writer has not heard of its own write")
			}
			receive(t, others)
		}
	})
}

func TestSQLiteTroubleIsNamed(t *testing.T) {
	t.Parallel()
	ctx, file := t.Context(), filepath.Join(t.TempDir(), "new folder", "50% é?#.db")
	s := node(t, file)
	equal(t, "mode", must(os.Stat(file)).Mode(), 0o600)

	must(s.writer.Exec("PRAGMA busy_timeout = 1"))
	other := must(node(t, file).writer.Begin())
	is(t, s.Put(ctx, "", "k", 1), ErrLocked)
	check(t, other.Rollback())

	must(s.writer.Exec("PRAGMA max_page_count = 1"))
	is(t, s.Put(ctx, "", "k", strings.Repeat("x", 1<<20)), ErrFull)
	check(t, s.Ping(ctx))

	junk := sqliteFile(t)
	check(t, os.WriteFile(junk, []byte(strings.Repeat("not a database\n", 99)), 0o600))
	is(t, errOf(Open(ctx, junk)), ErrDamaged)
}

func TestPostgresTroubleIsNamedWithoutThePassword(t *testing.T) {
	t.Parallel()
	rude := must(net.Listen("tcp", "127.0.0.1:0"))
	defer rude.Close()
	go func() {
		for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
			conn.Close()
		}
	}()
	address := rude.Addr().String()
	is(t, errOf(Open(t.Context(), "postgres://fsd:secret@"+address+"/fsd")), ErrUnreachable)
	for _, start := range []string{"postgres://fsd:secret@", "postgres://fsd:secret%zz@", "mysql://fsd:secret@"} {
		if _, err := Open(t.Context(), start+address+"/fsd"); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", start, err)
		}
	}
}

func TestPostgresSessionsAreSetUpWhateverTheServerAndPooler(t *testing.T) {
	t.Parallel()
	target := storetest.Postgres(t)
	first := node(t, target)
	must(first.writer.Exec("ALTER DATABASE " + first.postgres.Database + " SET default_transaction_isolation = serializable"))
	s := node(t, target)
	equal(t, "a start-up parameter that PgBouncer refuses", s.postgres.RuntimeParams["idle_in_transaction_session_timeout"], "")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { is(t, errOf(s.Send(t.Context(), Message{Project: "p"})), nil) })
	}
	all.Wait()
}

func TestWorkGoesOnAfterPostgresDropsItsConnections(t *testing.T) {
	t.Parallel()
	target, ran := storetest.Postgres(t), make(chan Job, 9)
	s, front := node(t, target), node(t, target)
	front.writer.SetMaxIdleConns(0)
	step := addStep(t, s, Step{})
	check(t, front.Poke(t.Context(), lane("step"))) // first, or its own connection could be dropped
	work(t, s, 1, func(ctx context.Context, j Job) error {
		if j.Key == "step" {
			must(front.writer.Exec("SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"))
			equal(t, "finished", must(s.FinishStep(ctx, step.ID, nil, nil, Lane{})), true)
			must(0, front.Poke(ctx, lane("after")))
		}
		return report(ran)(ctx, j)
	})
	equal(t, "ran", []Job{receive(t, ran), receive(t, ran)}, []Job{{Key: "step"}, {Key: "after"}})
}

func TestMovingToPostgresAndBackingItUp(t *testing.T) {
	t.Parallel()
	ctx, first, fleet := t.Context(), node(t, sqliteFile(t)), node(t, storetest.Postgres(t))
	step := addStep(t, first, Step{Project: "p", Task: "t", State: Done, Result: []byte("1"), Bundle: []byte{0, 0xff}, Spend: Spend{Cost: 2}})
	first.Append(step.ID, Event{Text: "hello"})
	check(t, errors.Join(
		first.Poke(ctx, Lane{"q", "a", true}), first.PutProject(ctx, Project{ID: "p", Paused: true}),
		first.PutCards(ctx, Card{Project: "p"}), first.Put(ctx, "p", "k", 7), first.Meter(ctx, step.ID, Meter{Delta: Spend{Cost: 1}}),
	))
	check(t, first.CopyTo(ctx, fleet))
	if first.CopyTo(ctx, fleet) == nil {
		t.Error("copied into a database that is in use")
	}
	file := sqliteFile(t)
	check(t, fleet.Backup(ctx, file))
	is(t, first.Backup(ctx, file), fs.ErrExist)
	equal(t, "files", len(must(os.ReadDir(filepath.Dir(file)))), 1)

	restored, ran := node(t, file), make(chan Job, 9)
	contents := func(s *Store) []any {
		return []any{
			must(s.Steps(ctx, "p", "t")), must(s.Bundle(ctx, step.ID)), must(s.Events(ctx, step.ID, 0, 0)),
			must(s.Projects(ctx)), must(s.Cards(ctx, "p")), must(s.List(ctx, "p", "")), must(s.SpentToday(ctx, "")),
		}
	}
	equal(t, "moved", contents(fleet), contents(first))
	equal(t, "restored", contents(restored), contents(first))
	work(t, restored, 1, report(ran))
	equal(t, "waiting work", receive(t, ran), Job{Key: "a"})

	var names string
	check(t, first.reader.QueryRow(`SELECT group_concat(name, ' ' ORDER BY name) FROM sqlite_schema
		WHERE type = 'table' AND name NOT GLOB 'river*' AND name NOT GLOB 'goose*' AND name NOT GLOB 'sqlite*'`).Scan(&names))
	equal(t, "tables that a copy carries", slices.Sorted(slices.Values(tables)), strings.Fields(names))
}
