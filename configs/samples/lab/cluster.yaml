# For `takt place`.
hosts:
  - {name: vehicle, cores: 6, memory: 16GiB, gpus: {orin: 1}, labels: [onboard]}
  - {name: bench, cores: 16, memory: 64GiB, gpus: {v100: 1, k80: 2}}
jobs:
  - {name: robot, tasks: ../robot.yaml, hosts: onboard}
  - {name: eyes, tasks: ../perception.yaml, command: [/opt/robot/eyes], hosts: onboard}
  - {name: maps, kind: service, command: [/opt/robot/map-server], cores: 2, memory: 4GiB}
  - {name: train, command: [python3, train.py], cores: 4, memory: 8GiB, speed: {v100: 10, k80: 3}}
  - name: tune
    command: [python3, tune.py]
    speed: {v100: 5, k80: 4}
    scaling: [{cores: 2, memory: 8GiB, speed: 1}, {cores: 8, memory: 16GiB, speed: 2.5}]
