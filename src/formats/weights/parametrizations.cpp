#include "formats/weights/parametrizations.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "formats/containers/file.hpp"

namespace kinkbound::io {
namespace {

using Parts = std::vector<LazyTensor>;

std::vector<double> values_of_part(const LazyTensor& part) {
  std::vector<double> values(element_count(part.shape));
  part.decode_to(values.data());
  return values;
}

std::optional<LazyTensor> pruned(const Parts& parts) {
  if (parts[0].shape != parts[1].shape) {
    return std::nullopt;
  }
  const auto compute = [parts](double* out) {
    parts[0].decode_to(out);
    const std::vector<double> mask = values_of_part(parts[1]);
    std::transform(mask.begin(), mask.end(), out, out, std::multiplies<>());
  };
  return LazyTensor{parts[0].shape, compute, "is multiplied by its pruning mask"};
}

// W / (u . W v), with the stored u and v: eval mode does not iterate.
std::optional<LazyTensor> spectrally_normed(const Parts& parts) {
  const Shape& shape = parts[0].shape;
  const auto fits = [&](const LazyTensor& left, const LazyTensor& right) {
    return shape.size() == 2 && left.shape == Shape{shape[0]} && right.shape == Shape{shape[1]};
  };
  const bool by_rows = fits(parts[1], parts[2]);
  if (!by_rows && !fits(parts[2], parts[1])) {
    return std::nullopt;
  }
  const auto compute = [parts, by_rows](double* out) {
    parts[0].decode_to(out);
    const std::vector<double> left = values_of_part(parts[by_rows ? 1 : 2]);
    const std::vector<double> right = values_of_part(parts[by_rows ? 2 : 1]);
    double sigma = 0;
    for (size_t i = 0; i < left.size(); ++i) {
      sigma +=
          left[i] * std::inner_product(right.begin(), right.end(), out + i * right.size(), 0.0);
    }
    const double divisor = std::isfinite(sigma) ? sigma : std::numeric_limits<double>::quiet_NaN();
    std::for_each_n(out, left.size() * right.size(), [&](double& value) { value /= divisor; });
  };
  return LazyTensor{shape, compute,
                    fmt::format("is computed in float64 as spectral norm with dim={} does in eval "
                                "mode, from the stored vectors",
                                by_rows ? 0 : 1)};
}

// g v / |v|, with the norm taken along the axes on which g has length 1.
std::optional<LazyTensor> weight_normed(const Parts& parts) {
  const Shape& shape = parts[0].shape;
  const Shape& gains = parts[1].shape;
  if (shape.size() != 2 ||
      (!gains.empty() && gains != Shape{shape[0], 1} && gains != Shape{1, shape[1]})) {
    return std::nullopt;
  }
  const auto compute = [parts](double* out) {
    parts[0].decode_to(out);
    const std::vector<double> gain = values_of_part(parts[1]);
    const Index count = gain.empty() ? 0 : element_count(parts[0].shape);
    const Index run = gain.size() > 1 && parts[1].shape[1] == 1 ? parts[0].shape[1] : 1;
    const auto group = [&](Index i) { return i / run % std::ssize(gain); };
    std::vector<double> squares(gain.size());
    for (Index i = 0; i < count; ++i) {
      squares[group(i)] += out[i] * out[i];
    }
    require_finite_values(squares, "the norms of a weight");
    for (Index i = 0; i < count; ++i) {
      out[i] *= gain[group(i)] / std::sqrt(squares[group(i)]);
    }
  };
  return LazyTensor{shape, compute, "is computed in float64 as weight norm does"};
}

struct Recipe {
  /// What stands between the layer's prefix and the tensor's own name.
  std::string_view before;
  /// What follows it, for each part.
  std::vector<std::string_view> suffixes;
  std::optional<LazyTensor> (*make)(const Parts&);
};

const std::vector<Recipe>& recipes() {
  static const std::vector<Recipe> all = {
      {"", {"_orig", "_mask"}, pruned},
      {"", {"_orig", "_u", "_v"}, spectrally_normed},
      {"", {"_v", "_g"}, weight_normed},
      {"parametrizations.", {".original", ".0._u", ".0._v"}, spectrally_normed},
      {"parametrizations.", {".original1", ".original0"}, weight_normed}};
  return all;
}

// The name of the tensor that `name` would be the first part of, or nothing.
std::string made_from(std::string_view name, const Recipe& recipe) {
  for (const std::string_view leaf : {"weight", "bias"}) {
    const std::string tail = fmt::format("{}{}{}", recipe.before, leaf, recipe.suffixes[0]);
    if (name == tail || name.ends_with("." + tail)) {
      return fmt::format("{}{}", name.substr(0, name.size() - tail.size()), leaf);
    }
  }
  return "";
}

void apply_recipe(const Recipe& recipe, const std::string& first, const std::string& target,
                  NamedTensors& file) {
  const std::string stem = first.substr(0, first.size() - recipe.suffixes[0].size());
  Parts parts;
  for (const std::string_view suffix : recipe.suffixes) {
    const auto part = file.tensors.find(stem + std::string(suffix));
    if (part == file.tensors.end()) {
      return;
    }
    parts.push_back(part->second);
  }
  if (std::optional<LazyTensor> made = recipe.make(parts)) {
    // PyTorch names the parts of any parametrization so, and does not save its class.
    if (recipe.suffixes[0] == ".original1") {
      made->origin += ", though the file does not say which parametrization has these two parts";
      made->guess = "weight norm as the parametrization";
    }
    file.tensors[target] = std::move(*made);
    for (const std::string_view suffix : recipe.suffixes) {
      file.tensors.erase(stem + std::string(suffix));
    }
  }
}

}  // namespace

void apply_parametrizations(NamedTensors& file) {
  struct Job {
    const Recipe* recipe;
    std::string first;
    std::string target;
  };
  std::vector<Job> jobs;
  for (const auto& [name, tensor] : file.tensors) {
    for (const Recipe& recipe : recipes()) {
      if (name.ends_with(recipe.suffixes[0])) {
        jobs.push_back({&recipe, name, made_from(name, recipe)});
      }
    }
  }
  const auto is_open = [&](const Job& job) {
    return !job.target.empty() && !file.tensors.contains(job.target);
  };
  for (const Job& job : jobs) {
    if (is_open(job)) {
      apply_recipe(*job.recipe, job.first, job.target, file);
    }
  }
  // What is left still counts as a layer, so that it is refused if it is needed.
  for (const Job& job : jobs) {
    const auto part = file.tensors.find(job.first);
    if (is_open(job) && part != file.tensors.end()) {
      file.tensors[job.target] = {part->second.shape, [name = job.target](double*) {
                                    refuse(
                                        "tensor {} has a parametrization that is not read: "
                                        "remove it before saving, or export to ONNX",
                                        in_quotes(name));
                                  }};
    }
  }
}

}  // namespace kinkbound::io
