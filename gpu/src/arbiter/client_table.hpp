#pragma once

#include "arbiter/budget_admission.hpp"
#include "arbiter/fair_share_scheduler.hpp"
#include "arbiter/iteration_scheduler.hpp"
#include "linux/file.hpp"

namespace takt::gpu {

/// The shared memory, from the arbiter's side: who has which slot, whose budgets fit, and who may launch.
class ClientTable {
 public:
  ClientTable(const ArbiterOptions& options, std::int64_t group, bool is_embedded);
  ClientTable(const ClientTable&) = delete;
  ClientTable& operator=(const ClientTable&) = delete;
  ~ClientTable();

  ConnectResponse admit(ConnectRequest request, std::int64_t process);
  void remove_client(std::size_t client_index);

  /// Returns when the next decision is due.
  Duration decide(Duration now);

  [[nodiscard]] const Descriptor& get_memory() const { return memory_; }
  [[nodiscard]] ClientState& get_client_state(std::size_t client_index) const {
    return *reinterpret_cast<ClientState*>(address_ + layout_.offset(client_index));
  }
  [[nodiscard]] const ConnectRequest& get_request(std::size_t client_index) const {
    return requests_.at(client_index);
  }

 private:
  [[nodiscard]] ArbiterState& get_arbiter_state() const { return *reinterpret_cast<ArbiterState*>(address_); }
  [[nodiscard]] BudgetAdmission test_clients(const ConnectRequest* newcomer) const;
  void publish_admission(const BudgetAdmission& admission) const;

  /// These return whether clients are to be woken.
  bool decide_ranks(Duration now);
  bool decide_turns(Duration now);

  GpuPlatform platform_;
  Duration interval_;
  FairShareScheduler share_scheduler_;
  std::vector<std::int64_t> command_order_;
  IterationScheduler iteration_scheduler_;
  IterationScheduler::Decision turns_;
  SegmentLayout layout_;
  Descriptor memory_;
  std::byte* address_;
  std::map<std::size_t, ConnectRequest>
      requests_;  ///< By client index. Clients can overwrite the shared copies.
};

}  // namespace takt::gpu
