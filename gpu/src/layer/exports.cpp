// The driver's names, as the layer exports them.

#include <dlfcn.h>

#include "layer/hooks.hpp"
#include "layer/process.hpp"

namespace takt::gpu::layer {
namespace {

template <std::size_t>
using WordAt = Word;

template <std::size_t... Indices>
cuda::Result invoke(void* function, [[maybe_unused]] const Word* arguments,
                    std::index_sequence<Indices...> /*indices*/) {
  return reinterpret_cast<cuda::Result (*)(WordAt<Indices>...)>(function)(arguments[Indices]...);
}

auto call_of(void* function) {
  return [function]<class... Words>(Words... words) {
    const auto pass_on = [](void* real, const Word* arguments) {
      return invoke(real, arguments, std::index_sequence_for<Words...>{});
    };
    return Call{{words...}, pass_on, function};
  };
}

void* real_function(const char* name) { return ::dlsym(real_library(), name); }

}  // namespace

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TAKT_WORDS_0(T)
#define TAKT_WORDS_1(T) T a0
#define TAKT_WORDS_2(T) TAKT_WORDS_1(T), T a1
#define TAKT_WORDS_3(T) TAKT_WORDS_2(T), T a2
#define TAKT_WORDS_4(T) TAKT_WORDS_3(T), T a3
#define TAKT_WORDS_5(T) TAKT_WORDS_4(T), T a4
#define TAKT_WORDS_6(T) TAKT_WORDS_5(T), T a5
#define TAKT_WORDS_7(T) TAKT_WORDS_6(T), T a6
#define TAKT_WORDS_8(T) TAKT_WORDS_7(T), T a7
#define TAKT_WORDS_9(T) TAKT_WORDS_8(T), T a8
#define TAKT_WORDS_10(T) TAKT_WORDS_9(T), T a9
#define TAKT_WORDS_11(T) TAKT_WORDS_10(T), T a10

#define TAKT_EXPORT(name, count, handler) \
  extern "C" [[gnu::visibility("default")]] cuda::Result name(TAKT_WORDS_##count(Word)) { \
    static void* const real = real_function(#name); \
    return handler(call_of(real)(TAKT_WORDS_##count())); \
  }
#define TAKT_EXPORT_WORK(name, suffix, count, stream, shape, size) \
  TAKT_EXPORT(name, count, (WorkCall{#name, false, stream, Shape::shape, size})) \
  TAKT_EXPORT(name##suffix, count, (WorkCall{#name, true, stream, Shape::shape, size}))
#define TAKT_EXPORT_HOOKED(name, count, handler) TAKT_EXPORT(name, count, hooks::handler)

TAKT_WORK_CALLS(TAKT_EXPORT_WORK)
TAKT_HOOKED_CALLS(TAKT_EXPORT_HOOKED)

#define TAKT_PAIR(name, ...) std::pair{real_function(#name), reinterpret_cast<void*>(name)},
#define TAKT_PAIRS(name, suffix, ...) TAKT_PAIR(name, ) TAKT_PAIR(name##suffix, )
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

void* get_hook_function(void* function) noexcept {
  static const std::array pairs{TAKT_WORK_CALLS(TAKT_PAIRS) TAKT_HOOKED_CALLS(TAKT_PAIR)};
  const auto* found = std::ranges::find(pairs, function, &std::pair<void*, void*>::first);
  return function != nullptr && found != pairs.end() ? found->second : function;
}

}  // namespace takt::gpu::layer
