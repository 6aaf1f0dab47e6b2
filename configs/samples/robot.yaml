# yaml-language-server: $schema=../task-file.schema.json
# A small robot: a control loop, a state estimator and a planner on one core.
tasks:
  - name: control
    rate: 1kHz
    wcet: 200us
    work: [100us, 180us]   # what `takt run` and `takt simulate` use in place of the real function
  - name: estimate
    period: 5ms
    wcet: 1ms
    work: [400us, 900us]
  - name: plan
    rate: 20Hz
    wcet: 10ms
    work: [2ms, 9ms]
