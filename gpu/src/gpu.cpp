#include <fmt/format.h>

#include <mutex>
#include <set>

#include <takt/gpu.hpp>

#include "arbiter/failover_connection.hpp"
#include "device/simulated.hpp"
#include "worker_router.hpp"

namespace takt {
namespace gpu {
namespace {

void add_task_notes(const Task& task, const GpuReport& seen, std::vector<std::string>& notes) {
  const GpuClaim claim = GpuClaim::of(task);
  if (seen.overlong > 0) {
    notes.push_back(
        fmt::format("{} made {} GPU requests above its longest_request of {}, which can cost other tasks "
                    "their deadlines. The longest took {}.",
                    task.name, seen.overlong, to_string(claim.piece), to_short_string(seen.longest_request)));
  } else if (seen.overruns > 0) {
    notes.push_back(fmt::format("{} used more than its GPU budget of {} in {} jobs.", task.name,
                                to_string(claim.budget), seen.overruns));
  }
  if (std::cmp_greater(seen.most_requests, claim.pieces))
    notes.push_back(fmt::format(
        "{} made up to {} GPU requests in a job, and the plan allows for {}. Declare them as requests.",
        task.name, seen.most_requests, claim.pieces));
}

}  // namespace
}  // namespace gpu

class Gpu::State final : public Accelerator {
 public:
  State(const TaskSet& set, const GpuOptions& options)
      : set_{set},
        options_{options},
        device_{is_shared() ? gpu::open_cuda(options.device, options.intercept)
                            : std::make_unique<gpu::SimulatedDevice>()},
        users_(set.tasks.size()) {
    for (const std::size_t task : gpu_tasks(set))
      users_[task] = {device_->create_stream(true),
                      stand_in_requests(set.tasks[task].gpu.value_or(GpuBudget{}))};
    if (device_->layer() != nullptr) device_->layer()->attach_tasks(device_->identity().address.c_str());
  }

  [[nodiscard]] bool is_shared() const override { return options_.device != gpu::kSimulated; }

  void begin(const Plan& plan, std::int32_t run) override {
    gpu::ConnectRequest connect_request;
    const std::vector<std::size_t> tasks = gpu_tasks(set_);
    for (const std::size_t task : tasks) {
      // A plan with no promise to keep must still not break another's.
      const bool is_promised = plan.admitted && plan.scheduler != Scheduler::none;
      const GpuWait unlimited{kNever, INT64_MAX};
      connect_request.terms.at(connect_request.count++) = {
          gpu::FixedString<64>::of(set_.tasks[task].name), GpuClaim::of(set_.tasks[task]),
          is_promised ? plan.tasks[task].gpu.value_or(unlimited) : unlimited};
    }
    {
      const std::scoped_lock guard{mutex_};
      router_.reset();
      for (User& user : users_) user.throttle.reset();
      troubles_.clear();
      offenders_.clear();
    }
    gpu::FailoverConnection& connection = connection_.emplace(device_->identity().address, connect_request,
                                                              ArbiterOptions{.platform = set_.platform.gpu});
    connection.join(
        [this, &connection](const std::string& trouble) { look(connection.get_mapping(), trouble); });
    connection.get_mapping().wait_for_peers_to_yield();
    const std::scoped_lock guard{mutex_};
    std::vector<gpu::TaskBudgetThrottle*> throttles;
    for (const std::size_t task : tasks) {
      users_[task].throttle = std::make_unique<gpu::TaskBudgetThrottle>(
          connection.get_mapping(), throttles.size(), set_.tasks[task], *users_[task].stream,
          gpu::TaskBudgetThrottle::Label{run, task, device_->identity().name});
      throttles.push_back(users_[task].throttle.get());
    }
    router_ = std::make_unique<gpu::WorkerRouter>(std::move(throttles));
    if (device_->layer() != nullptr) device_->layer()->add_router(router_.get());
    is_running_ = true;
  }

  void end() noexcept override {
    if (is_running_.exchange(false) && device_->layer() != nullptr) {
      device_->layer()->remove_router(router_.get());
      router_->release_events();
    }
    if (connection_) connection_->leave();
  }

  void prepare(std::size_t task) override {
    users_[task].stream->enter();
    current_ = {this, &users_[task]};
  }

  void run_job(std::size_t task, Job& job, const std::function<void(Job&)>& function) override {
    User& user = users_[task];
    current_ = {this, &user};
    if (!is_running_) return function(job);
    const gpu::TaskBudgetThrottle::Scope scope{*user.throttle, job, device_->layer()};
    router_->mark_job_started();
    function(job);
  }

  void stand_in(std::size_t task) override {
    for (const Duration length : users_[task].stand_in) {
      if (!occupy(length)) return;
    }
  }

  bool request(void (*launch)(void*, GpuStream), void* self) {
    User& user = own_user();
    if (user.throttle && user.throttle->is_in_job()) return user.throttle->run_request(launch, self);
    launch(self, user.stream->stream());
    gpu::GpuEventPool& events = user.stream->get_event_pool();
    const gpu::GpuEvent event = events.record_event(user.stream->stream(), gpu::EventKind::completion);
    user.stream->await(event);
    events.release_event(event);
    return true;
  }

  bool occupy(Duration length) {
    std::pair work{own_user().stream.get(), length};
    return request(
        [](void* self, GpuStream /*handle*/) {
          const auto& [stream, time] = *static_cast<decltype(work)*>(self);
          stream->occupy(time);
        },
        &work);
  }

  void describe(Report& report) const override {
    const std::scoped_lock guard{mutex_};
    report.gpu = device_->identity().name;
    for (const std::size_t task : gpu_tasks(set_)) {
      const GpuReport& seen = report.tasks[task].gpu.emplace(
          users_[task].throttle ? users_[task].throttle->get_report() : GpuReport{});
      gpu::add_task_notes(set_.tasks[task], seen, report.notes);
    }
    report.notes.insert(report.notes.end(), troubles_.begin(), troubles_.end());
    for (const auto& [process, note] : offenders_) report.notes.push_back(note);
    if (is_shared() && options_.intercept && device_->layer() == nullptr)
      report.notes.emplace_back(
          "CUDA was loaded before the takt::Gpu was made, so only the work in its run() was scheduled. Make "
          "it first, or start the program with `takt gpu run`.");
  }

 private:
  struct User {
    std::unique_ptr<gpu::DeviceStream> stream{};
    std::vector<Duration> stand_in{};
    std::unique_ptr<gpu::TaskBudgetThrottle> throttle{};
  };

  User& own_user() const {
    if (current_.first != this)
      throw Error{Error::Kind::input,
                  "only a task with a gpu budget can make a request, in its jobs and hooks"};
    return *current_.second;
  }

  void look(const gpu::SharedStateMapping& mapping, const std::string& trouble) {
    constexpr std::size_t kMostNotes = 8;
    const std::scoped_lock guard{mutex_};
    if (!trouble.empty() && troubles_.size() < kMostNotes) troubles_.insert(trouble);
    gpu::for_each_client(mapping.get_arbiter_state().connected_mask, [&](std::size_t client_index) {
      const gpu::ClientSlot& other = mapping.get_arbiter_state().slots[client_index];
      const gpu::RequestLimitViolations overlong = mapping.get_client_state(client_index).overlong.get();
      // The verdict covers the long requests of a program that is time-sliced.
      if (overlong.count > 0 && !other.connect_request.is_time_sliced() && offenders_.size() < kMostNotes)
        offenders_[other.process] =
            gpu::describe_overlong(other.connect_request, other.process, overlong,
                                   mapping.get_platform().longest_request) +
            ". Nothing preempts a request in the context of a task, so it can cost a deadline.";
    });
  }

  /// The task whose job or hook this thread last began.
  static inline thread_local std::pair<const State*, User*> current_;

  TaskSet set_;
  GpuOptions options_;
  std::unique_ptr<gpu::Device> device_;
  mutable std::mutex mutex_;  ///< Guards the notes, and the throttles while they are replaced.
  std::set<std::string> troubles_;
  std::map<std::int64_t, std::string> offenders_;
  std::optional<gpu::FailoverConnection> connection_;
  std::vector<User> users_;
  std::unique_ptr<gpu::WorkerRouter> router_;
  std::atomic<bool> is_running_{false};
};

Gpu::Gpu(Executor& executor, const GpuOptions& options)
    : state_{std::make_shared<State>(executor.tasks(), options)} {
  executor.attach(state_);
}

Gpu::~Gpu() {
  if (state_->executor != nullptr) state_->executor->detach(*state_);
}

bool Gpu::request(void (*launch)(void*, GpuStream), void* self) { return state_->request(launch, self); }
bool Gpu::occupy(Duration length) { return state_->occupy(length); }

}  // namespace takt
