# yaml-language-server: $schema=../../configs/task-file.schema.json
# A 2 kHz bus cycle that follows the bus's clock, beside a slower solver.
platform: {latency: 30us, overhead: 5us}

tasks:
  # One thread runs these three in this order, and a shift moves them together.
  - {name: read, lane: bus, rate: 2kHz, wcet: 30us, waits: 40us, max_shift: 5us}
  - {name: update, lane: bus, rate: 2kHz, wcet: 10us, flush_to_zero: true}
  - {name: write, lane: bus, rate: 2kHz, wcet: 20us}
  # It stops when its time is up. If it throws, the loop goes on with the last setpoint.
  - {name: solve, rate: 50Hz, wcet: 4ms, reclaim: true, on_error: stop_task}
