# Every node's settings. docs/settings.md lists them.
parallel: 4
budget:
  day: 50
