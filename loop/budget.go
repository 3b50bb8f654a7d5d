package loop

import (
	"context"
	"fmt"
	"time"

	"fsd/config"
	"fsd/loop/store"
)

// leastCost is the smallest allowance, in dollars, that is worth a call.
const leastCost = 0.01

// reserve sets aside what this call may spend, so that calls which run side by
// side cannot pass a cap together.
func (j *job) reserve(ctx context.Context) (store.Spend, error) {
	machine := j.r.Machine()
	elsewhere := j.r.spentElsewhere(ctx)
	var grant store.Spend
	var spent string
	_, err := j.r.db.Reserve(ctx, j.ID, func(all, project store.Day) store.Spend {
		grant, spent, all.Spent = j.In.Allowance, "", all.Spent.Add(elsewhere)
		for _, day := range []struct {
			store.Day
			caps config.Budget
		}{{all, machine.Budget}, {project, j.p.Settings.Budget}} {
			most := share(day.caps, day.Day, machine.Parallel)
			grant.Cost, grant.Unpriced = min(grant.Cost, most.Cost), min(grant.Unpriced, most.Unpriced)
			if reached := DaySpent(day.caps, day.Spent); reached != "" {
				spent = reached
			}
		}
		if grant.Cost < leastCost || grant.Unpriced <= 0 {
			grant = store.Spend{}
		}
		return grant
	})
	now := time.Now()
	switch {
	case err != nil || grant != store.Spend{}:
		return grant, err
	case spent == "":
		return grant, &Failure{"running calls hold what is left of today's budget", CauseAllowance, now.Add(30 * time.Second)}
	}
	if first, err := j.r.db.Once(ctx, "budget alert "+now.Format(time.DateOnly)+" "+spent); first && err == nil {
		j.r.alert(spent)
	}
	return grant, &Failure{spent, CauseBudget, time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, now.Location())}
}

// share is one call's part of what is left of a day: enough is kept back for
// the slots that are still free, until too little is left to be worth dividing.
func share(caps config.Budget, day store.Day, slots int) store.Spend {
	free := max(1, slots-day.Calls)
	cost := caps.Day - day.Spent.Cost - day.Reserved.Cost
	tokens := caps.DayTokens - day.Spent.Unpriced - day.Reserved.Unpriced
	return store.Spend{
		Cost:     max(cost/float64(free), min(cost, 1)),
		Unpriced: max(tokens/int64(free), min(tokens, 1_000_000)),
	}
}

// DaySpent names the daily cap that spend has reached, if any.
func DaySpent(caps config.Budget, spend store.Spend) string {
	switch {
	case caps.Day-spend.Cost < leastCost:
		return fmt.Sprintf("today's budget of %s is spent", Dollars(caps.Day))
	case spend.Unpriced >= caps.DayTokens:
		return fmt.Sprintf("today's budget of %s tokens is spent", Tokens(caps.DayTokens))
	}
	return ""
}
