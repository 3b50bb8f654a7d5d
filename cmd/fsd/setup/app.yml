# The GitHub App that `fsd setup` registers: the least that fsd needs.
# docs/github.md says what is left out, and what follows from that.

name: fsd
description: Turns a plan into tested, reviewed pull requests, and merges those that you approve.
public: false

default_permissions:
  # Learn which runs of a workflow count, and read a failed job's log.
  actions: read
  # Post fsd/test and fsd/review, and read other checks.
  checks: write
  # Fetch, push task branches, merge, and tick the plan's boxes.
  contents: write
  # File tasks, label them, comment and react.
  issues: write
  # Learn who has write access, and a branch's rules.
  metadata: read
  # Open and review pull requests, and answer in their threads.
  pull_requests: write
  # Read CI that reports by commit status.
  statuses: read

# An event only makes fsd look sooner than its next sweep would. Those about
# installations and check suites arrive without being listed.
default_events:
  - check_run # a check finished
  - issue_comment # a command, a correction or an answer
  - issues # a task was labelled, edited or closed
  - pull_request # one was merged, closed or pushed to
  - pull_request_review # an approval, or a request for changes
  - pull_request_review_comment # a correction on a line
  - push # the plan, the settings or the base changed
  - repository # it was renamed, archived or given a new default branch
  - status # CI that reports by commit status finished
