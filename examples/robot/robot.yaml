# yaml-language-server: $schema=../../configs/task-file.schema.json
platform: {gpu: {longest_request: 500us}}
tasks:
  - {name: control, rate: 1kHz, wcet: 100us, locks: {state: 20us}}
  - {name: estimate, rate: 200Hz, wcet: 300us, locks: {state: 50us}}
  - {name: perceive, rate: 20Hz, wcet: 2ms, gpu: {budget: 5ms}}
  - {name: bumper, trigger: event, period: 20ms, deadline: 10ms, wcet: 100us}
servers:
  - {name: telemetry, budget: 1ms, period: 20ms}
  - {name: logging, budget: 3ms, period: 20ms}
chains:
  - {name: see-and-steer, tasks: [perceive, estimate, control]}
