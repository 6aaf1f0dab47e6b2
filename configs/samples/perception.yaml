# yaml-language-server: $schema=../task-file.schema.json
# Two tasks share a GPU. Without one: takt run perception.yaml --gpu simulated
tasks:
  - {name: control, rate: 1kHz, wcet: 100us}
  - {name: detect, rate: 30Hz, wcet: 2ms, gpu: {budget: 8ms, longest_request: 4ms}}
  - {name: map, rate: 5Hz, wcet: 3ms, gpu: {budget: 30ms, longest_request: 3ms}}
