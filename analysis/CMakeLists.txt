takt_module(analysis
  edf_demand.cpp edf_response.cpp envelope.cpp exact_period.cpp exact_sum.cpp fifo_budget.cpp fixed_priority.cpp
  global_edf.cpp gpu_analysis.cpp gpu_model.cpp job_queue.cpp job_queue_events.cpp lane_order.cpp
  ledger.cpp locks.cpp server_rules.cpp
  task_set.cpp time.cpp validate.cpp
  advice/advise.cpp advice/demand_curves.cpp advice/forecast.cpp advice/foreground.cpp advice/remedies.cpp
  advice/refusal.cpp advice/room.cpp advice/server_advice.cpp
  planner/budgets.cpp planner/chains.cpp planner/core_model.cpp planner/explain.cpp planner/fit.cpp
  planner/fair_server.cpp planner/gates.cpp planner/gpu_plan.cpp planner/lock_placement.cpp planner/lock_plan.cpp
  planner/make_plan.cpp planner/packing.cpp planner/placement.cpp planner/test_deadline.cpp planner/test_fifo.cpp
  planner/test_global.cpp planner/test_queue.cpp planner/unit.cpp
  simulator/chain_meter.cpp simulator/simulate.cpp simulator/simulated_gate.cpp simulator/simulated_kernel.cpp
  simulator/simulated_gpu.cpp simulator/simulated_lane.cpp
  simulator/simulated_server.cpp simulator/sweep.cpp simulator/world.cpp)
target_link_libraries(takt_analysis PRIVATE fmt::fmt $<BUILD_INTERFACE:Boost::headers>)
