version: 2
updates:
  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: monthly
    cooldown:
      default-days: 7
  # Each of these pull requests goes through the gate.
  - package-ecosystem: pip
    directory: /examples/pins
    schedule:
      interval: weekly
    cooldown:
      default-days: 7
