# yaml-language-server: $schema=../task-file.schema.json
# The eight controller tasks of the ROSACE flight control case study, without the aircraft model.
# Figures from uniba-swt/LetSynchronise (examples/let/rosace-system.json at commit fdec4e1); the execution times
# were not checked against the ROSACE paper.
tasks:
  - {name: Va_control, period: 20ms, wcet: 500us}
  - {name: Va_filter, period: 10ms, wcet: 100us}
  - {name: Vz_control, period: 20ms, wcet: 100us}
  - {name: Vz_filter, period: 10ms, wcet: 500us}
  - {name: altitude_hold, period: 20ms, wcet: 100us}
  - {name: az_filter, period: 10ms, wcet: 100us}
  - {name: h_filter, period: 10ms, wcet: 100us}
  - {name: q_filter, period: 10ms, wcet: 100us}
