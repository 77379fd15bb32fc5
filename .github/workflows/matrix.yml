name: Matrix

on:
  schedule:
    - cron: 23 2 * * *
  workflow_dispatch:
    inputs:
      profiles:
        description: Profiles of matrix.yaml, each whole or as NAME:unpublished, "newest" or "stale"
        default: newest grid:unpublished stale

permissions:
  contents: read

concurrency:
  group: matrix

jobs:
  plan:
    name: Refresh the releases and plan the shards
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@df4cb1c069e1874edd31b4311f1884172cec0e10 # v6.0.3
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      # Editable, so that the catalogue in use is the one in the checkout.
      - run: pip install --quiet -e .
      - run: trl-compat releases --refresh
      - id: plan
        env:
          PROFILES: ${{ inputs.profiles || 'newest grid:unpublished stale' }}
        run: python -m trl_compat.cli.github.shards "$PROFILES" --out reports/plan/newest.yaml >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: plan
          path: |
            harness/trl_compat/releases/releases.json
            reports/plan/newest.yaml
          overwrite: true

  shard:
    name: ${{ matrix.profile }} ${{ matrix.shard }}
    needs: plan
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    steps:
      - uses: actions/checkout@df4cb1c069e1874edd31b4311f1884172cec0e10 # v6.0.3
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: pip install --quiet -e .
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
      - id: shard
        # Short of the job's six hours, so that what has been measured is still uploaded.
        timeout-minutes: 330
        env:
          OPTIONS: ${{ matrix.options }}
          SHARD: ${{ matrix.shard }}
          JOB: ${{ strategy.job-index }}
        # With the default build of torch, so that each stack has the lock of its published results.
        run: |-
          read -ra options <<< "$OPTIONS"
          exec trl-compat matrix "${options[@]}" --shard "$SHARD" --max-disk 10GB --out "reports/shards/$JOB"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: shard-${{ strategy.job-index }}
          path: reports/shards
          retention-days: 7
          overwrite: true

  merge:
    name: Merge the shards
    needs: [plan, shard]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      # Pages refuses two artifacts of one name, which a second attempt would make.
      site: site-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@df4cb1c069e1874edd31b4311f1884172cec0e10 # v6.0.3
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: pip install --quiet -e .
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          merge-multiple: true
          path: reports/shards
      # Red results are published too, and their shards have already failed the run. If there is
      # nothing to publish, the next step fails.
      - id: merge
        continue-on-error: true
        run: trl-compat merge reports/shards/* --out reports/site/new.json
      - id: join
        continue-on-error: true
        run: >-
          trl-compat merge --newest reports/published/*.json* reports/site/new.json
          --out reports/site/results.json
      - id: report
        run: trl-compat report reports/site/results.json --out reports/site/index.html
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          name: site-${{ github.run_attempt }}
          path: reports/site
          retention-days: 30

  publish:
    name: Publish to Pages
    needs: merge
    if: ${{ !cancelled() && needs.merge.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write # To deploy.
      id-token: write # To prove to Pages where the deployment comes from.
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
        with:
          artifact_name: ${{ needs.merge.outputs.site }}

  gpu:
    name: The newest releases on a GPU
    needs: plan
    # Opt in by setting the repository variable GPU_RUNNER to the label of your runner.
    if: vars.GPU_RUNNER != ''
    runs-on: [self-hosted, "${{ vars.GPU_RUNNER }}"]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@df4cb1c069e1874edd31b4311f1884172cec0e10 # v6.0.3
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
      # Without a GPU the matrix would run on the CPU, and pass.
      - run: nvidia-smi
      - run: python -m venv "$RUNNER_TEMP/venv" && "$RUNNER_TEMP/venv/bin/pip" install --quiet -e .
      - run: >-
          exec "$RUNNER_TEMP/venv/bin/trl-compat" matrix --matrix reports/plan/newest.yaml
          --max-disk 40GB --out reports/gpu
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: gpu
          path: reports/gpu
          overwrite: true
