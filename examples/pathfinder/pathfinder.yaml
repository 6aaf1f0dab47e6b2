# yaml-language-server: $schema=../../configs/task-file.schema.json
# The three tasks behind the resets of Mars Pathfinder in 1997. The times are chosen to bring the fault about in
# every other cycle of the bus, and are not flight data.
tasks:
  - {name: bus, period: 125ms, deadline: 30ms, offset: 2ms, wcet: 3ms, locks: {pipe: 1ms}}
  - {name: radio, period: 250ms, deadline: 150ms, offset: 4ms, wcet: 70ms}
  - {name: weather, period: 250ms, wcet: 12ms, locks: {pipe: 10ms}}
