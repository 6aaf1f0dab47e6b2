#include "command.hpp"

int main(int argc, char** argv) {
  using namespace takt::cli;
  try {
    return run_command_line(argc, argv, [](Command& takt) {
      takt.require_subcommand();
      add_analyze(takt.subcommand("analyze", "Say whether every deadline holds, and what to change if not"));
      add_simulate(takt.subcommand("simulate", "Run the plan on a simulated clock"));
      add_run(takt.subcommand("run", "Run the tasks for real, with stand-in jobs"));
      add_trace(takt.subcommand("trace", "Read an LTTng trace of a run, and explain each miss"));
      add_top(takt.subcommand("top", "Watch the running executors"));
      add_gpu(takt.subcommand("gpu", "Share a GPU between programs"));
      add_profile(takt.subcommand("profile",
                                  "Measure how much neighbours slow a command, or each task of a program"));
      add_pressure(takt.subcommand("pressure", "Measure the pressure that a command puts on each resource"));
      add_predict(takt.subcommand("predict", "Predict a slowdown from profiles"));
      add_colocate(takt.subcommand("colocate", "Run batch work in what the running executors leave"));
      add_place(takt.subcommand("place", "Decide which host runs each job, and write its files"));
      add_doctor(takt.subcommand("doctor", "Check what this machine allows, and how to fix the rest"));
      add_cores(takt.subcommand("cores", "Set cores aside, so that programs need only CAP_SYS_NICE"));
      add_import(takt.subcommand("import", "Print the task file for an rt-app workload"));
    });
  } catch (const std::exception& error) {
    std::cerr << "takt: " << error.what() << '\n';
    return kMachineRefuses;
  }
}
