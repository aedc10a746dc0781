#include "formats/torch/sequential.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/weights/layer_names.hpp"

namespace kinkbound::io {
namespace {

constexpr int kMaxSequentialDepth = 64;

bool is_module_wrapper(const Pickled& module) {
  const std::string type = torch_nn_class(module);
  return type == "DataParallel" || type == "DistributedDataParallel" || is_compiled_module(module);
}

void open_sequential(const Pickle& pickle, const Located& module, int depth,
                     std::vector<Located>& steps) {
  require(depth < kMaxSequentialDepth, "the modules nest past the limit of {} levels",
          kMaxSequentialDepth);
  if (!is_sequential(pickle, *module.value)) {
    steps.push_back(module);
    return;
  }
  require_plain_forward(pickle, module);
  for (const Located& child : child_modules(pickle, module)) {
    open_sequential(pickle, child, depth + 1, steps);
  }
}

bool is_known_weight_hook(const Pickle& pickle, const Pickled& module, const Pickled& hook) {
  const Pickled* axis = pickle.attribute(hook, "dim");
  const std::string name = python_name(hook);
  return name == "torch.nn.utils.weight_norm.WeightNorm" ||
         name.starts_with("torch.nn.utils.prune.") ||
         (name == "torch.nn.utils.spectral_norm.SpectralNorm" && axis != nullptr &&
          (axis->integer == 0 || torch_nn_class(module).starts_with("Conv")));
}

}  // namespace

std::string torch_nn_class(const Pickled& module) {
  const std::string name = python_name(module);
  const bool known =
      name.starts_with("torch.nn.modules.") || name.starts_with("torch.nn.parallel.");
  return known ? std::string(split_name(name).leaf) : "";
}

std::string step_text(const Located& step) {
  const std::string type = torch_nn_class(*step.value);
  return fmt::format("module {} ({})", in_quotes(step.path),
                     in_quotes(type.empty() ? python_name(*step.value) : type));
}

bool is_sequential(const Pickle& pickle, const Pickled& module) {
  const Pickled* inner = &module;
  for (int depth = 0; depth < kMaxSequentialDepth && is_module_wrapper(*inner); ++depth) {
    const std::vector<Located> children = child_modules(pickle, {"", inner});
    if (children.size() != 1) {
      return false;
    }
    inner = children[0].value;
  }
  return torch_nn_class(*inner) == "Sequential";
}

std::vector<Located> sequential_steps(const Pickle& pickle, const Located& sequential) {
  std::vector<Located> steps;
  open_sequential(pickle, sequential, 0, steps);
  return steps;
}

void require_plain_forward(const Pickle& pickle, const Located& module) {
  const auto hooks = [&](const char* table) {
    return pickle.entries(pickle.attribute(*module.value, table));
  };
  const auto is_known = [&](const Pickle::Entry& hook) {
    return is_known_weight_hook(pickle, *module.value, *hook.value);
  };
  require(hooks("_forward_hooks").empty() &&
              std::ranges::all_of(hooks("_forward_pre_hooks"), is_known) &&
              pickle.attribute(*module.value, "forward") == nullptr,
          "{} has a hook or a replaced forward that may change its result: remove it, or export "
          "the model to ONNX",
          step_text(module));
}

}  // namespace kinkbound::io
