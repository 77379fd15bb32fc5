name: A bug in a training stack
description: Versions of trl, transformers, accelerate or peft that fail together, and have no repro here.
body:
  - type: markdown
    attributes:
      value: >-
        `trl env | trl-compat check -` lists the known bugs of your stack, and their cures. If yours
        is not among them, this form gathers what a repro needs.
  - type: textarea
    id: stack
    attributes:
      label: The output of `trl env`
      description: If your trl has no such command, or cannot be imported, paste `pip list`.
      render: text
    validations:
      required: true
  - type: input
    id: trainer
    attributes:
      label: The trainer
      placeholder: DPOTrainer
    validations:
      required: true
  - type: dropdown
    id: mode
    attributes:
      label: Where it strikes
      multiple: true
      options:
        - In one process
        - Under DDP (torchrun or accelerate launch)
        - Under DeepSpeed or FSDP
    validations:
      required: true
  - type: textarea
    id: evidence
    attributes:
      label: What happens
      description: The whole traceback, where it hangs, or the number that you expected and the one that you got.
      render: text
    validations:
      required: true
  - type: textarea
    id: script
    attributes:
      label: The smallest script that shows it
      description: Remove tokens and private data.
      render: python
    validations:
      required: true
  - type: textarea
    id: control
    attributes:
      label: What makes it go away
      description: An option to leave out, or versions on which the script works.
  - type: input
    id: report
    attributes:
      label: A link to the upstream report, if there is one
