# yaml-language-server: $schema=../../configs/task-file.schema.json
tasks:
  - {name: blur, rate: 30Hz, wcet: 1ms, gpu: {budget: 2ms}}
