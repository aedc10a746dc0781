// libFuzzer's entry points. It leaves arguments that start with two hyphens to us.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>

#include "fuzz/targets.hpp"

namespace {

const kinkbound::fuzz::Target* chosen_target = nullptr;

void obey(const std::string& argument, const kinkbound::fuzz::Target& target) {
  const std::string name(target.name);
  if (argument == "--target=" + name) {
    chosen_target = &target;
  } else if (argument == "--list") {
    std::puts(name.c_str());
  } else if (argument == "--seeds=" + name) {
    for (const std::filesystem::path& seed : target.seeds()) {
      std::puts(seed.c_str());
    }
    std::exit(0);
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  for (const std::string argument : std::span(*arguments, *count)) {
    for (const kinkbound::fuzz::Target& target : kinkbound::fuzz::targets()) {
      obey(argument, target);
    }
    if (argument == "--list") {
      std::exit(0);
    }
  }
  if (chosen_target == nullptr) {
    std::fputs("Give --target=NAME or --seeds=NAME, with a name from --list.\n", stderr);
    std::exit(2);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  chosen_target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
