# yaml-language-server: $schema=../task-file.schema.json
# A rover: a camera's frames release detection, and logging has a share of the core that it can't exceed.
tasks:
  - {name: control, rate: 1kHz, wcet: 200us, work: [100us, 180us], locks: {state: 20us}}
  - {name: estimate, period: 5ms, wcet: 1ms, work: [400us, 900us], locks: {state: 50us}}
  - name: detect
    trigger: event
    period: 33ms     # the least time between two frames,
    jitter: 2ms      # give or take this
    timeout: 100ms   # no frame for this long is a miss
    wcet: 2ms

servers:
  - name: logging
    budget: 2ms
    period: 10ms
    load: {rate: 100Hz, work: 1ms, response: 15ms}   # stand-in jobs, and the p99 that is wanted

chains:
  - {name: see-to-act, tasks: [detect, estimate, control], deadline: 100ms}
