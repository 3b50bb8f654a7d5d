package store

import (
	"context"
	"time"

	"fsd/loop/store/internal/db"
)

// Spend is what agents' calls have used.
type Spend struct {
	Cost     float64 // dollars
	Tokens   int64
	Unpriced int64 // the tokens whose cost is unknown
}

// Add returns the sum of s and more.
func (s Spend) Add(more Spend) Spend {
	return Spend{s.Cost + more.Cost, s.Tokens + more.Tokens, s.Unpriced + more.Unpriced}
}

// A Meter is one reading from a running call. Fields left zero keep their last value.
type Meter struct {
	Engine, Model   string
	Delta           Spend // since the last reading
	Context, Window int64
}

// Meter adds a reading to a step and to today's spend. The money is gone
// whatever became of the step, so it counts even if that or ctx has ended.
func (s *Store) Meter(ctx context.Context, id int64, m Meter) error {
	d := m.Delta
	return s.insist(ctx, s.write, func(ctx context.Context, t *tx) error {
		project, err := t.MeterStep(ctx, db.MeterStepParams{
			ID: id, Engine: m.Engine, Model: m.Model, ContextUsed: m.Context, ContextWindow: m.Window,
			Cost: d.Cost, Tokens: d.Tokens, Unpriced: d.Unpriced,
		})
		if err != nil || d == (Spend{}) {
			return err
		}
		err = t.DrawReservation(ctx, db.DrawReservationParams{Step: id, Cost: d.Cost, Tokens: d.Tokens, Unpriced: d.Unpriced})
		if err != nil {
			return err
		}
		return t.AddSpend(ctx, db.AddSpendParams{Day: date(time.Now()), Project: project, Cost: d.Cost, Tokens: d.Tokens, Unpriced: d.Unpriced})
	})
}

// A Day is what counts against today's budget.
type Day struct {
	Spent    Spend
	Reserved Spend // granted to other calls that are running, less what they have spent
	Calls    int   // how many those are
}

// Reserve sets aside for a step what grant allows it, until the step ends or is
// requeued, in place of any earlier grant. Grants are made one at a time across
// all nodes, so grant must be quick and must not use the store.
func (s *Store) Reserve(ctx context.Context, id int64, grant func(machine, project Day) Spend) (granted Spend, err error) {
	err = s.writeHeld(ctx, func(t *tx) error {
		if err := t.lock(ctx, "budget"); err != nil {
			return err
		}
		step, err := t.Step(ctx, id)
		if err != nil {
			return err
		}
		if err := t.DropReservation(ctx, id); err != nil {
			return err
		}
		machine, project, err := t.today(ctx, step.Project)
		if err != nil {
			return err
		}
		if granted = grant(machine, project); granted == (Spend{}) || step.Ended != 0 {
			return nil
		}
		return t.Reserve(ctx, db.ReserveParams{Step: id, Cost: granted.Cost, Tokens: granted.Tokens, Unpriced: granted.Unpriced})
	})
	if err != nil {
		return Spend{}, err
	}
	return granted, nil
}

// today reads reservations before spend, so that a reading which lands between
// the two is counted twice rather than not at all.
func (t *tx) today(ctx context.Context, id string) (machine, project Day, err error) {
	held, err := t.Reservations(ctx)
	if err != nil {
		return machine, project, err
	}
	for _, r := range held {
		left := Spend{max(r.Cost, 0), max(r.Tokens, 0), max(r.Unpriced, 0)}
		machine.Reserved, machine.Calls = machine.Reserved.Add(left), machine.Calls+1
		if r.Project == id {
			project.Reserved, project.Calls = project.Reserved.Add(left), project.Calls+1
		}
	}
	if machine.Spent, err = spentToday(ctx, t.Queries, ""); err == nil {
		project.Spent, err = spentToday(ctx, t.Queries, id)
	}
	return machine, project, err
}

// SpentToday returns what a project, or all if it is "", has spent since local midnight.
func (s *Store) SpentToday(ctx context.Context, project string) (Spend, error) {
	spent, err := spentToday(ctx, s.read, project)
	return spent, s.explain(err)
}

func spentToday(ctx context.Context, q *db.Queries, project string) (spent Spend, err error) {
	// Later dates count too: a node in another time zone may have reached tomorrow.
	rows, err := q.SpendByDay(ctx, date(time.Now()), project)
	for _, r := range rows {
		spent = spent.Add(Spend{r.Cost, r.Tokens, r.Unpriced})
	}
	return spent, err
}

func date(t time.Time) string { return t.Local().Format(time.DateOnly) }
