#include "formats/mat/variables.hpp"

#include <algorithm>
#include <utility>

#include "formats/containers/file.hpp"
#include "formats/weights/layer_names.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxMatVariables = 50'000;

void add_mat_variable(const std::string& name, const MatArray& array, MatVariables& variables) {
  const auto is_struct = [](const MatArray& a) { return a.kind == MatArray::Kind::structure; };
  if (is_struct(array)) {
    const auto count = static_cast<size_t>(array.items.empty() ? 1 : element_count(array.shape));
    for (size_t i = 0; i < array.items.size(); ++i) {
      const std::string element =
          count == 1 ? "" : fmt::format("({})", i / (array.items.size() / count) + 1);
      add_mat_variable(fmt::format("{}{}.{}", name, element, array.items[i].name), array.items[i],
                       variables);
    }
  } else if (std::ranges::any_of(array.items, is_struct)) {
    for (size_t i = 0; i < array.items.size(); ++i) {
      add_mat_variable(fmt::format("{}{{{}}}", name, i + 1), array.items[i], variables);
    }
  } else {
    if (!variables.emplace(name, &array).second) {
      refuse("the MATLAB file has two variables named {}", in_quotes(name));
    }
    require(variables.size() <= kMaxMatVariables,
            "the MATLAB file is over the limit of {} variables and fields: save only the network",
            kMaxMatVariables);
  }
}

}  // namespace

MatVariables mat_variables(const MatFile& file) {
  MatVariables variables;
  for (const MatArray& variable : file.variables) {
    add_mat_variable(std::string(variable.name), variable, variables);
  }
  return variables;
}

std::string mat_leaf(std::string_view name) { return lower_case(split_name(name).leaf); }

LazyTensor mat_tensor(const MatArray& array, std::string_view name) {
  if (!array.is_numeric()) {
    refuse("{} is {}, but a layer needs real numbers", in_quotes(name), array.description);
  }
  return {array.shape, [&array](double* out) { array.decode_to(out); }};
}

LazyTensor as_mat_bias(LazyTensor tensor) {
  const Index count = element_count(tensor.shape);
  if (std::ranges::count(tensor.shape, count) > 0) {
    tensor.shape = {count};
  }
  return tensor;
}

void note_unused_mat_variables(const MatVariables& unused, Notes& notes) {
  constexpr size_t kMostNamed = 8;
  std::string names;
  size_t named = 0;
  for (auto next = unused.begin(); next != unused.end() && named < kMostNamed; ++next) {
    names += (named++ == 0 ? "" : ", ") + in_quotes(next->first);
  }
  if (named > 0) {
    names += named < unused.size() ? fmt::format(" and {} more", unused.size() - named) : "";
    notes.assume("other variables are left out, with any scaling that they hold: " + names);
    notes.guess("no scaling in " + names, "save only the network's own variables");
  }
}

}  // namespace kinkbound::io
