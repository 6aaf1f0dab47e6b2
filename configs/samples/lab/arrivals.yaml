# For `takt place --replay`. The figures are made up.
hosts:
  - {name: bench, cores: 16, memory: 64GiB, gpus: {v100: 2}}
jobs:
  - {name: detector, gpus: 1, work: 20h, model: vision}
  - {name: segmenter, gpus: 1, work: 12h, arrives: 10min, model: vision}
  - {name: policy, gpus: 1, work: 3h, arrives: 1h, model: control}
  - {name: trial, gpus: 1, work: 15min, arrives: 2h, model: control}
pairs:
  - {gpu: v100, models: [vision, control], speeds: [0.9, 0.7]}
