# yaml-language-server: $schema=../../configs/task-file.schema.json
tasks:
  - {name: control, rate: 1kHz, wcet: 100us}

servers:
  # Separate budgets, so that a flood of packets can't hold up the recording.
  - {name: network, budget: 500us, period: 5ms}
  - {name: logging, budget: 2ms, period: 20ms}
