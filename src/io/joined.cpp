#include "io/joined.hpp"

#include <algorithm>

#include "io/file.hpp"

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

}  // namespace kinkbound::io
