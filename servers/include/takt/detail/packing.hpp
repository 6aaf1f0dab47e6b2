#pragma once

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <chrono>
#include <cstring>
#include <string_view>
#include <tuple>

/// A log line's arguments as bytes, so that a task only copies them and the server formats them.
namespace takt::detail {

template <class T>
inline constexpr bool kIsDuration = false;
template <class Rep, class Period>
inline constexpr bool kIsDuration<std::chrono::duration<Rep, Period>> = true;

/// The type against which the format string is checked.
template <class T>
struct FormatArgumentType {
  using type = const T&;
};

/// An enum with no formatter of its own is logged as its number.
template <class T>
concept UnformattableEnum = std::is_enum_v<T> && !fmt::is_formattable<T>::value;

template <UnformattableEnum T>
struct FormatArgumentType<T> {
  using type = decltype(+std::underlying_type_t<T>{});  // Promoted, so that a char is a number too.
};

template <class T>
using FormatArgument = typename FormatArgumentType<T>::type;

/// What is kept of an argument. Other types could point to what is gone by the time that they are formatted.
template <class T>
auto keep(const T& value) noexcept {
  if constexpr (std::is_pointer_v<T> && std::is_convertible_v<T, std::string_view>) {
    return std::string_view{value != nullptr ? value : "(null)"};
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string_view{value};
  } else if constexpr (UnformattableEnum<T>) {
    return static_cast<FormatArgument<T>>(value);
  } else {
    static_assert(std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_pointer_v<T> || kIsDuration<T>,
                  "a log line takes numbers, enums, durations and strings");
    return value;
  }
}

template <class T>
std::size_t packed_size(const T& /*value*/) noexcept {
  return sizeof(T);
}
inline std::size_t packed_size(std::string_view text) noexcept { return sizeof(std::size_t) + text.size(); }

template <class T>
void pack(std::byte*& out, const T& value) noexcept {
  std::memcpy(out, &value, sizeof(T));
  out += sizeof(T);
}

inline void pack(std::byte*& out, std::string_view text) noexcept {
  pack(out, text.size());
  out += text.copy(reinterpret_cast<char*>(out), text.size());
}

template <class T>
T unpack(const std::byte*& in) noexcept {
  T value{};
  if constexpr (std::is_same_v<T, std::string_view>) {
    const auto size = unpack<std::size_t>(in);
    value = {reinterpret_cast<const char*>(in), size};
    in += size;
  } else {
    std::memcpy(static_cast<void*>(&value), in, sizeof(T));
    in += sizeof(T);
  }
  return value;
}

using Render = std::string (*)(const std::byte* in);

template <class... Kept>
std::string render(const std::byte* in) {
  const auto format = unpack<std::string_view>(in);
  const std::tuple<Kept...> values{unpack<Kept>(in)...};
  return std::apply([&](const auto&... each) { return fmt::vformat(format, fmt::make_format_args(each...)); },
                    values);
}

}  // namespace takt::detail
