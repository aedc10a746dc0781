#pragma once

#include <fmt/core.h>

#include <utility>

#include "kinkbound/error.hpp"

namespace kinkbound {

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

template <typename... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) {
    refuse(message, std::forward<Args>(args)...);
  }
}

}  // namespace kinkbound
