# yaml-language-server: $schema=../task-file.schema.json
# A teaching model of the Mars Pathfinder lander, not flight data, without its shared buffer.
# Figures from OpenAADL/AADLib (examples/pathfinder_system/pathfinder_software.aadl at commit c8a5c7e).
tasks:
  - {name: bus_scheduling, period: 5ms, wcet: 1ms}
  - {name: data_distribution, period: 5ms, wcet: 1ms}
  - {name: control_task, period: 10ms, wcet: 1ms}
  - {name: radio_task, period: 10ms, wcet: 1ms}
  - {name: camera_task, period: 10ms, wcet: 1ms}
  - {name: mesure_task, period: 200ms, wcet: 2ms}
  - {name: meteo_task, period: 200ms, wcet: 3ms}
