# yaml-language-server: $schema=../task-file.schema.json
# The driving application of the WATERS 2019 industrial challenge, on a Jetson TX2. It fails as given.
# The figures are derived from the model in panorama-research/mobstr-dataset: upper bounds for each task's core,
# without memory accesses and copies. Two tasks that may run on core 0 or 1 are on core 1.
tasks:
  - {name: OS_Overhead, period: 100ms, wcet: 50000us, core: 0}
  - {name: Lidar_Grabber, period: 33ms, wcet: 10868us, core: 1}
  - {name: DASM, period: 5ms, wcet: 1300us, core: 0}
  - {name: CANbus_polling, period: 10ms, wcet: 600us, core: 0}
  - {name: EKF, period: 15ms, wcet: 4760us, core: 4}
  - {name: Planner, period: 15ms, deadline: 12ms, wcet: 13242us, core: 3}
  - {name: SFM, period: 33ms, wcet: 6710us, core: 1, gpu: {budget: 7900us}}
  - {name: Localization, period: 400ms, wcet: 14516us, core: 1, gpu: {budget: 124000us}}
  - {name: Lane_detection, period: 66ms, wcet: 8233us, core: 5, gpu: {budget: 27334us}}
  - {name: Detection, period: 200ms, wcet: 4713us, core: 5, gpu: {budget: 116000us}}
