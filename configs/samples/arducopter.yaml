# yaml-language-server: $schema=../task-file.schema.json
# The scheduler table of ArduPilot's ArduCopter (ArduCopter/ArduCopter.cpp at commit 0001932).
# Each wcet is the table's expected maximum time: a budget, not a measured bound. ArduCopter runs these in a
# cooperative loop, which `lanes: per-core` is nearest to. Its 400 Hz fast loop has no listed time and is missing.
platform:
  overhead: 5us   # With the default of 10us, 34 threads do not fit on one core, and one shared thread does.

tasks:
  - {name: rc_loop, period: 10ms, wcet: 130us}
  - {name: throttle_loop, period: 20ms, wcet: 75us}
  - {name: update_GPS, period: 20ms, wcet: 200us}
  - {name: update_optical_flow, period: 5ms, wcet: 160us}
  - {name: update_batt_compass, period: 100ms, wcet: 120us}
  - {name: read_aux_switches, period: 100ms, wcet: 50us}
  - {name: arm_motors_check, period: 100ms, wcet: 50us}
  - {name: auto_trim, period: 100ms, wcet: 75us}
  - {name: update_altitude, period: 100ms, wcet: 140us}
  - {name: run_nav_updates, period: 20ms, wcet: 100us}
  - {name: update_thr_average, period: 10ms, wcet: 90us}
  - {name: three_hz_loop, period: 332.5ms, wcet: 75us}
  - {name: compass_accumulate, period: 20ms, wcet: 100us}
  - {name: barometer_accumulate, period: 20ms, wcet: 90us}
  - {name: update_precland, period: 20ms, wcet: 50us}
  - {name: update_notify, period: 20ms, wcet: 90us}
  - {name: one_hz_loop, period: 1s, wcet: 100us}
  - {name: ekf_check, period: 100ms, wcet: 75us}
  - {name: landinggear_update, period: 100ms, wcet: 75us}
  - {name: lost_vehicle_check, period: 100ms, wcet: 50us}
  - {name: gcs_check_input, period: 2.5ms, wcet: 180us}
  - {name: gcs_send_heartbeat, period: 1s, wcet: 110us}
  - {name: gcs_send_deferred, period: 20ms, wcet: 550us}
  - {name: gcs_data_stream_send, period: 20ms, wcet: 550us}
  - {name: update_mount, period: 20ms, wcet: 75us}
  - {name: ten_hz_logging_loop, period: 100ms, wcet: 350us}
  - {name: fifty_hz_logging_loop, period: 20ms, wcet: 110us}
  - {name: full_rate_logging_loop, period: 2.5ms, wcet: 100us}
  - {name: dataflash_periodic, period: 2.5ms, wcet: 1ms}
  - {name: perf_update, period: 10s, wcet: 75us}
  - {name: read_receiver_rssi, period: 100ms, wcet: 75us}
  - {name: rpm_update, period: 100ms, wcet: 200us}
  - {name: frsky_telemetry_send, period: 200ms, wcet: 75us}
  - {name: epm_update, period: 100ms, wcet: 75us}
