name: Gate

on:
  pull_request:
    paths: [examples/pins/requirements.txt, action.yml, harness/trl_compat/cli/github/**]
  # A pull request can read the cache that a run on its base branch has saved.
  push:
    branches: [main]
    paths: [examples/pins/requirements.txt]

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  gate:
    name: Example pins
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@df4cb1c069e1874edd31b4311f1884172cec0e10 # v6.0.3
        with:
          persist-credentials: false
          # The action cannot fetch the base from a private repository without credentials.
          fetch-depth: 0
      # actionlint does not know the `$/` that zizmor asks for.
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          pins: examples/pins/requirements.txt
          trainers: sft dpo
          arguments: --blame
