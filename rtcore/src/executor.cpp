#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <condition_variable>
#include <unordered_map>

#include <takt/executor.hpp>
#include <takt/locks.hpp>

#include "locks/order.hpp"
#include "misuse.hpp"
#include "run/run.hpp"
#include "run/stepper.hpp"

namespace takt {
namespace {

/// An empty `hook` stays empty.
template <class... Arguments>
std::function<void(Arguments...)> wrap_in_program_signal_mask(std::function<void(Arguments...)> hook) {
  if (!hook) return hook;
  return [hook = std::move(hook)](Arguments... arguments) {
    const ScopedProgramSignalMask mask;
    hook(arguments...);
  };
}

}  // namespace

struct Executor::State {
  explicit State(const RunOptions& given) : set{program->set}, options{given} {}

  std::shared_ptr<Program> program = std::make_shared<Program>();
  const TaskSet& set;
  RunOptions options;
  std::unordered_map<std::string_view, std::size_t> indices{};

  mutable std::mutex mutex{};  ///< Guards the next two.
  std::shared_ptr<Session> session{};
  bool starting = false;
  std::condition_variable started{};

  [[nodiscard]] std::size_t index_of(std::string_view task) const {
    const auto found = indices.find(task);
    if (found == indices.end()) misuse(fmt::format("there is no task named \"{}\"", task));
    return found->second;
  }

  [[nodiscard]] std::size_t event_index_of(std::string_view task) const {
    const std::size_t index = index_of(task);
    if (!set.tasks[index].is_event())
      misuse(fmt::format("task \"{}\" is periodic; give it trigger: event", task));
    return index;
  }

  [[nodiscard]] std::shared_ptr<Session> current() const {
    const std::scoped_lock guard{mutex};
    return session;
  }

  /// Call with the mutex held.
  void require_idle(const char* action) const {
    if (starting || (session && !session->is_over()))
      misuse(fmt::format("cannot {} while tasks run; stop them first", action));
    if (session && session->has_hung_job())
      misuse(fmt::format("cannot {} while a job of the last run hangs", action));
  }

  template <class Function>
  void assign(Function& slot, Function function, const std::string& what) {
    const std::scoped_lock guard{mutex};
    require_idle("bind a function");
    if (!function) misuse(what + " is empty");
    if (slot) misuse(what + " is already bound");
    slot = std::move(function);
  }

  /// Call with the mutex held.
  void clear_for_new_session() {
    require_idle("start");
    std::vector<std::string_view> unbound;
    for (std::size_t i = 0; i < set.tasks.size(); ++i) {
      if (!program->bindings[i].job) unbound.emplace_back(set.tasks[i].name);
    }
    if (!unbound.empty()) {
      misuse(fmt::format("no function is bound to \"{}\"; call on() for every task",
                         fmt::join(unbound, "\", \"")));
    }
    if (!std::exchange(session, nullptr)) return;
    for (detail::Ledger& ledger : program->ledgers) {
      const bool enabled = ledger.enabled.get();
      std::destroy_at(&ledger);
      std::construct_at(&ledger)->enabled.set(enabled);
    }
  }
};

Executor::Executor(TaskSet set, RunOptions options) : state_{new State{options}} {
  validate(set);
  state_->program->set = std::move(set);
  TaskSet with_monitor;
  with_monitor.tasks = state_->set.tasks;
  with_monitor.tasks.emplace_back();
  state_->program->bindings.resize(with_monitor.tasks.size());
  state_->program->ledgers = detail::make_ledgers(with_monitor);
  state_->program->post = std::make_shared<PostOffice>(with_monitor.tasks.size());
  state_->program->services.resize(state_->set.servers.size());
  std::deque<NamedLock>& locks = state_->program->locks;
  for (std::string& name : lock_names(state_->set)) locks.emplace_back(std::move(name), locks.size());
  for (const Nesting& nesting : order_locks(state_->set).kept)
    order::declare(locks[nesting.outer].mutex, locks[nesting.inner].mutex);
  for (const Task& task : state_->set.tasks) state_->indices.emplace(task.name, state_->indices.size());
}

Executor::~Executor() {
  // Functions may still call this executor while the run winds down.
  stop_quietly();
  for (const auto& service : state_->program->services) {
    if (service) service->executor = nullptr;
  }
  if (accelerator() != nullptr) accelerator()->executor = nullptr;
}

void Executor::stop_quietly() noexcept {
  try {
    const std::shared_ptr<Session> session = state_->current();
    if (session && !session->is_over()) stop();
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody asked for the outcome.
  }
}

const ServerSpec& Executor::server(std::string_view name) const {
  const auto found = std::ranges::find(state_->set.servers, name, &ServerSpec::name);
  if (found == state_->set.servers.end()) misuse(fmt::format("there is no server named \"{}\"", name));
  return *found;
}

void Executor::attach(std::string_view server, std::shared_ptr<Service> service) {
  const auto index = static_cast<std::size_t>(&this->server(server) - state_->set.servers.data());
  const std::scoped_lock guard{state_->mutex};
  state_->require_idle("make a server");
  std::shared_ptr<Service>& slot = state_->program->services[index];
  if (slot && service->is_stand_in()) return;
  if (slot && !slot->is_stand_in()) misuse(fmt::format("there is already a Server for \"{}\"", server));
  slot = std::move(service);
  slot->executor = this;
}

void Executor::detach(Service& service) noexcept {
  stop_quietly();
  service.executor = nullptr;
  for (auto& slot : state_->program->services) {
    if (slot.get() == &service) slot.reset();
  }
}

void Executor::attach(std::shared_ptr<Accelerator> accelerator) {
  const std::scoped_lock guard{state_->mutex};
  state_->require_idle("make a Gpu");
  if (state_->program->accelerator) misuse("the executor has a Gpu already");
  (state_->program->accelerator = std::move(accelerator))->executor = this;
}

void Executor::detach(Accelerator& accelerator) noexcept {
  stop_quietly();
  accelerator.executor = nullptr;
  state_->program->accelerator.reset();
}

Accelerator* Executor::accelerator() const noexcept { return state_->program->accelerator.get(); }

Mutex& Executor::mutex(std::string_view name) const {
  const auto found = std::ranges::find(state_->program->locks, name, &NamedLock::name);
  if (found == state_->program->locks.end())
    misuse(fmt::format("there is no lock named \"{}\"; list it under the locks of each task that takes it",
                       name));
  return found->mutex;
}

Event Executor::event(std::string_view task) const {
  return {state_->program->post, state_->event_index_of(task)};
}

void Executor::release(std::string_view task) { event(task).release(); }

void Executor::release_on(std::string_view task, EventSource& channel) {
  const std::scoped_lock guard{state_->mutex};
  state_->require_idle("connect a channel");
  channel.events_.push_back(event(task));
}

void Executor::release_on(std::string_view task, int descriptor) {
  const std::size_t index = state_->event_index_of(task);
  if (::fcntl(descriptor, F_GETFD) < 0)
    misuse(fmt::format("descriptor {}, for task \"{}\", is not open", descriptor, task));
  const std::scoped_lock guard{state_->mutex};
  state_->require_idle("connect a descriptor");
  state_->program->bindings[index].descriptors.push_back(descriptor);
}

void Executor::bind(std::string_view task, std::function<void(Job&)> function) {
  state_->assign(state_->program->bindings[state_->index_of(task)].job, std::move(function),
                 fmt::format("the function of \"{}\"", task));
}

void Executor::on_start(std::string_view task, std::function<void()> function) {
  state_->assign(state_->program->bindings[state_->index_of(task)].start,
                 wrap_in_program_signal_mask(std::move(function)), fmt::format("on_start of \"{}\"", task));
}

void Executor::on_stop(std::string_view task, std::function<void()> function) {
  state_->assign(state_->program->bindings[state_->index_of(task)].stop,
                 wrap_in_program_signal_mask(std::move(function)), fmt::format("on_stop of \"{}\"", task));
}

void Executor::on_miss(std::function<void(const Miss&)> handler) {
  state_->assign(state_->program->on_miss, wrap_in_program_signal_mask(std::move(handler)),
                 "the miss handler");
}

void Executor::start(std::optional<Duration> duration) {
  State& state = *state_;
  if (duration && *duration <= Duration::zero()) misuse("the time to run must be more than 0");
  if (const auto users = gpu_tasks(state.set); !users.empty() && accelerator() == nullptr)
    misuse(fmt::format("task \"{}\" has a GPU budget; make a takt::Gpu for the executor first",
                       state.set.tasks[users[0]].name));
  {
    const std::scoped_lock guard{state.mutex};
    state.clear_for_new_session();
    state.starting = true;
  }
  const auto finish = [&](std::shared_ptr<Session> session) {
    const std::scoped_lock guard{state.mutex};
    state.session = std::move(session);
    state.starting = false;
    state.started.notify_all();
  };
  try {
    Admission admission =
        admit(state.set, {state.options.force, MissMonitor::is_needed(state.set, *state.program),
                          accelerator() != nullptr && accelerator()->is_shared()});
    finish(std::make_shared<Run>(std::move(admission), state.program,
                                 std::min(duration.value_or(kNever), kNever / 2),
                                 state.options.stop_timeout));
  } catch (...) {
    finish(nullptr);
    throw;
  }
}

Report Executor::wait() {
  if (!Thread::is_current()) {
    std::unique_lock lock{state_->mutex};
    state_->started.wait(lock, [&] { return !state_->starting; });
  }
  const std::shared_ptr<Session> session = state_->current();
  return session ? session->wait() : report();
}

Report Executor::stop() {
  {
    const std::scoped_lock guard{state_->mutex};
    if (state_->starting) request_stop();
    if (state_->session) state_->session->request_stop();
  }
  return wait();
}

void Executor::request_stop() noexcept {
  const int error = errno;
  state_->program->stop.request();
  errno = error;
}

void Executor::enable(std::string_view task, bool enabled) {
  state_->program->ledgers[state_->index_of(task)].enabled.set(enabled);
}

void Executor::step(Duration duration) {
  if (duration < Duration::zero()) misuse("cannot step back in time");
  auto stepper = std::dynamic_pointer_cast<Stepper>(state_->current());
  if (!stepper) {
    const std::scoped_lock guard{state_->mutex};
    state_->clear_for_new_session();
    state_->session = stepper = std::make_shared<Stepper>(state_->set, *state_->program);
  }
  stepper->step(std::min(duration, kNever));
}

Report Executor::report() const {
  if (const std::shared_ptr<Session> session = state_->current()) return session->report();
  Report empty;
  for (const Task& task : state_->set.tasks) empty.tasks.push_back({.name = task.name});
  for (const ServerSpec& server : state_->set.servers) empty.servers.push_back({.name = server.name});
  return empty;
}

std::uint64_t Executor::misses() const {
  const std::shared_ptr<Session> session = state_->current();
  return session ? session->misses() : 0;
}

void Executor::trace_plan() const {
  if (const std::shared_ptr<Session> session = state_->current()) session->trace_plan();
}

Plan Executor::plan() const {
  const std::shared_ptr<Session> session = state_->current();
  return session ? session->plan() : analyze(state_->set);
}

const TaskSet& Executor::tasks() const noexcept { return state_->set; }

}  // namespace takt
