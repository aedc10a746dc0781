#include "lower/joined.hpp"

#include <algorithm>

#include "base/printable.hpp"
#include "base/require.hpp"

namespace kinkbound::io {

std::vector<std::string> output_list(const std::string& text) {
  constexpr size_t kMostOutputs = 64;
  std::vector<std::string> names;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    const std::string name = text.substr(start, end - start);
    require(text.empty() || (!name.empty() && std::ranges::count(names, name) == 0),
            "`graph_output` is {}, but takes different names with commas between", in_quotes(text));
    require(names.size() < kMostOutputs, "`graph_output` is over the limit of {} names",
            kMostOutputs);
    names.push_back(name);
    start = end + 1;
  }
  return names;
}

std::vector<std::string> entry_names(const std::vector<std::string>& tensors, const Shape& sizes) {
  std::vector<std::string> names;
  if (tensors.size() < 2 || tensors.size() != sizes.size()) {
    return names;
  }
  // Beyond this, names would take more memory than the network, and no table would show them.
  constexpr Index kMostNameBytes = Index{1} << 26;
  Index bytes = 0;
  for (size_t k = 0; k < tensors.size(); ++k) {
    bytes += sizes[k] * (std::ssize(tensors[k]) + Index{sizeof(std::string)});
    if (bytes > kMostNameBytes) {
      return {};
    }
    for (Index entry = 0; entry < sizes[k]; ++entry) {
      names.push_back(sizes[k] == 1 ? tensors[k] : fmt::format("{}[{}]", tensors[k], entry));
    }
  }
  return names;
}

}  // namespace kinkbound::io
