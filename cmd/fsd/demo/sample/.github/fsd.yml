# This file, even empty, lets fsd keep PLAN.md and the issues in step.
