# Which stacks and cases `trl-compat matrix` runs. The format is in docs/matrix.md.
version: 1
default: quick

profiles:
  quick:
    description: Eight stacks that show each founding bug striking, and cured where a release cures it.
    python: 3.11
    # A third build would take the cache past 15 GB.
    hold:
      torch: [2.1.2, 2.5.1]
    include:
      - {trl: 0.7.8, transformers: 4.36.2}
      - {trl: 0.8.6, transformers: 4.39.3}
      # With the peft of that day, `peft-pkg-resources` would stop every case.
      - {trl: 0.9.6, transformers: 4.42.3, peft: 0.10.0}
      # torch 2.1.2 was built for numpy 1.
      - {trl: 0.10.1, transformers: 4.44.2, numpy: 1.26.4}
      - {trl: 0.11.4, transformers: 4.45.2, numpy: 1.26.4}
      - {trl: 0.12.1, transformers: 4.46.3}
      - {trl: 0.16.1}
      - {trl: 0.20.0}
    cases:
      - sft-keep-columns
      - sft-ragged-labels
      - sft-peft-task-type
      - dpo-wandb-pickle
      - dpo-generate-prompt-key
      - dpo-reference-frozen
      - dpo-num-proc-hang
      - map-processor-hang
      - map-torch-hang
      - online-dpo-eval
      - ppo-ddp-model-card
      - ppo-ddp-save-policy
      # Bugs that stand in front of some of those, or behind them.
      - dpo-generate-prompt-column
      - dpo-processor-special-tokens
      - online-dpo-ddp-config
      - online-dpo-seed-worker

  reported:
    description: The stacks of the five founding reports, as their reporters had them.
    python: 3.10
    include:
      # huggingface/trl#1216
      - {trl: 0.7.8, transformers: 4.36.2, datasets: 2.16.1, accelerate: 0.26.0, torch: 2.1.2}
      # huggingface/trl#1849
      - {trl: 0.9.6, transformers: 4.42.3, wandb: 0.17.4}
      # huggingface/trl#1964. The reporter had an unreleased build, and 0.10.1 stands in for it.
      - {trl: 0.10.1, transformers: 4.41.2, torch: 2.4.0}
      # huggingface/trl#2464. transformers 4.46.0 has since been yanked.
      - {trl: 0.12.1, transformers: 4.46.0, accelerate: 1.1.1, datasets: 2.21.0, torch: 2.5.1}
      # modelscope/ms-swift#5822, which names no other version.
      - {trl: 0.20.0}
    cases:
      - sft-keep-columns
      - sft-ragged-labels
      - sft-peft-task-type
      - dpo-wandb-pickle
      - dpo-generate-prompt-key
      - dpo-reference-frozen
      - dpo-num-proc-hang
      - map-processor-hang
      - map-torch-hang
      - online-dpo-eval
      - ppo-ddp-model-card
      - ppo-ddp-save-policy

  spread:
    description: Every repro and contract, on eight stacks from trl 0.7.7 to the newest.
    python: 3.11
    hold:
      torch: [2.1.2, 2.3.1, 2.5.1, 2.7.1, 2.15.0]
    include:
      - {trl: 0.7.7, transformers: 4.36.2}
      - {trl: 0.9.6, transformers: 4.42.3}
      - {trl: 0.11.4, transformers: 4.45.2}
      - {trl: 0.12.1, transformers: 4.46.3}
      - {trl: 0.16.1}
      - {trl: 0.20.0}
      - {trl: 0.27.0}
      - {trl: 1.20.0}

  sharded:
    description: ZeRO-2, ZeRO-3 and FSDP on twelve stacks from trl 0.9 to the newest.
    python: 3.11
    modes: [zero2, zero3, fsdp]
    hold:
      torch: [2.3.1, 2.5.1, 2.7.1, 2.10.0]
    include:
      - {trl: 0.9.6, transformers: 4.42.3}
      - {trl: 0.11.4, transformers: 4.45.2}
      - {trl: 0.12.1, transformers: 4.47.0}
      - {trl: 0.15.2}
      - {trl: 0.17.0}
      - {trl: 0.20.0}
      - {trl: 0.23.1}
      - {trl: 0.26.2}
      # The deepspeed of that day cannot run ZeRO-2 on a CPU.
      - {trl: 0.29.1, deepspeed: 0.18.5}
      - {trl: 1.5.1}
      - {trl: 1.12.0}
      - {trl: 1.20.0}
    repros: once
    cases:
      - sft-trains
      - sft-ranks
      - sft-accumulation
      - sft-uneven
      - sft-sharded-*
      - dpo-trains
      - dpo-ranks
      - dpo-sharded-reference
      - dpo-sharded-lora-reference
      - dpo-sharded-lora-update
      - grpo-trains
      - grpo-sharded-*generates
      - kto-trains
      - reward-trains
      - rloo-trains
      - online-dpo-trains

  qlora:
    description: QLoRA on twelve stacks, from the first that can run a 4-bit model on a CPU.
    python: 3.11
    hold:
      torch: [2.7.1, 2.10.0]
    include:
      - {trl: 0.19.1}
      - {trl: 0.20.0}
      - {trl: 0.22.2}
      - {trl: 0.23.1}
      - {trl: 0.25.1}
      - {trl: 0.26.2}
      - {trl: 0.27.2}
      - {trl: 0.29.1}
      - {trl: 1.5.1}
      - {trl: 1.9.0}
      - {trl: 1.12.0}
      - {trl: 1.20.0}
    cases: ["sft-qlora*", "dpo-qlora*", grpo-qlora, qlora-resume-dtype]

  gpu:
    description: The core contracts on one stack, for `nox -s gpu`.
    python: 3.12
    include:
      - {trl: 0.20.0, transformers: 4.54.1, torch: 2.11.0}
    cases: ["*-precision", "*-trains", "*-ranks", "*-resume"]

  boundaries:
    description: Each repro on both sides of each boundary of its declared range.
    python: 3.11
    boundaries: {trl: ">=0.7.7", transformers: ">=4.36", datasets: ">=2.14"}
    witnesses: ["*-trains"]
    variants: [stock, alone, default, fixed]
    hold:
      torch: [2.1.2, 2.3.1, 2.5.1, 2.7.1, 2.15.0]

  window:
    description: Every trl from 0.7.7 to 0.12.2 against each transformers minor from 4.36 to 4.46.
    python: 3.11
    axes:
      trl: ">=0.7.7,<=0.12.2"
      transformers: {range: ">=4.36,<4.47", pick: last-patch}
    # Without 2.3.0, `peft-pkg-resources` would stop the stacks of May 2024.
    hold:
      torch: [2.1.2, 2.3.0, 2.3.1, 2.5.1]
    cases:
      - sft-keep-columns
      - sft-ragged-labels
      - sft-peft-task-type
      - dpo-wandb-pickle
      - dpo-generate-prompt-key
      - dpo-reference-frozen
      - dpo-num-proc-hang
      - map-processor-hang
      - map-torch-hang
      - online-dpo-eval
      - ppo-ddp-model-card
      - ppo-ddp-save-policy
      - "*-trains"

  timeline:
    description: Each trl minor from 0.7 to the newest, with the transformers of its day.
    python: 3.11
    axes:
      trl: {range: ">=0.7", pick: last-patch}
    # The newest transformers came after the newest trl.
    include:
      - {trl: 1.20.0, transformers: 5.27.1}
    hold:
      torch: [2.1.2, 2.3.1, 2.5.1, 2.6.0, 2.8.0, 2.11.0, 2.15.0]

  grid:
    description: Each trl minor past 0.12, with the nine transformers minors nearest to it in time.
    python: 3.11
    axes:
      trl: {range: ">=0.13", pick: last-patch}
      transformers: {range: ">=4.46", pick: last-patch}
    # What trl's own requirements rule out.
    exclude:
      - trl>=0.18 transformers<4.50
      - trl>=0.19 transformers<4.51
      - trl>=0.20 transformers<4.53
      - trl>=0.21 transformers<4.55
      - trl>=0.23 transformers<4.56
      - trl>=1.20 transformers==5.25.0
    nearest: 9
    hold:
      torch: [2.5.1, 2.6.0, 2.7.1, 2.10.0, 2.13.0, 2.15.0]
    cases: [sft-imports, "*-trains", sft-resume]

  cluster:
    description: Recent trl beside an older torch, accelerate or peft, as on a cluster's image.
    python: 3.11
    hold:
      torch: [2.5.1, 2.7.1, 2.10.0]
    include:
      - {trl: 0.17.0, torch: 2.3.1}
      - {trl: 0.17.0, accelerate: 0.34.2}
      - {trl: 0.17.0, peft: 0.12.0}
      - {trl: 0.23.1, torch: 2.4.1}
      - {trl: 0.23.1, accelerate: 1.4.0}
      - {trl: 0.23.1, peft: 0.14.0}
      - {trl: 0.29.1, torch: 2.5.1}
      - {trl: 0.29.1, accelerate: 1.6.0}
      - {trl: 0.29.1, peft: 0.18.0}
      - {trl: 1.12.0, torch: 2.7.1}
      - {trl: 1.12.0, accelerate: 1.10.1}
      - {trl: 1.20.0, torch: 2.7.1}
      - {trl: 1.20.0, accelerate: 1.12.0}
    cases: [sft-imports, "*-trains", sft-resume, sft-lora]
