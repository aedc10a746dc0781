#include "formats/policy/normaliser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/containers/file.hpp"
#include "formats/containers/gzip.hpp"
#include "formats/containers/npz.hpp"
#include "formats/policy/space.hpp"
#include "formats/policy/stored_normaliser.hpp"
#include "formats/torch/checkpoint.hpp"
#include "formats/torch/torch_file.hpp"
#include "lower/selection.hpp"
#include "model/graph.hpp"

namespace kinkbound::io::policy {
namespace {

void append_entries(Vector& whole, const Vector& part) {
  whole.conservativeResize(whole.size() + part.size());
  whole.tail(part.size()) = part;
}

/// Adds a RunningMeanStd, or if that is null, entries that pass as they are.
void append_statistics(const Pickle& pickle, const Pickled* statistics, Index count,
                       Normaliser& normaliser) {
  pickle.spend(count);
  const auto setting = [&](const char* name) {
    return pickled_number(pickle.attribute(pickle.root(), name), name);
  };
  const auto moment = [&](const char* name) -> Vector {
    const PickledArray array = pickled_array(pickle.attribute(*statistics, name), name);
    require(std::ssize(array.values) == count,
            "its {} has {} entries, but its observations have {}", name, array.values.size(),
            count);
    return Eigen::Map<const Vector>(array.values.data(), count);
  };
  const bool passes = statistics == nullptr;
  append_entries(normaliser.mean, passes ? Vector::Zero(count) : moment("mean"));
  append_entries(
      normaliser.spread,
      passes ? Vector::Ones(count) : Vector((moment("var").array() + setting("epsilon")).sqrt()));
  append_entries(normaliser.limit,
                 Vector::Constant(count, passes ? HUGE_VAL : setting("clip_obs")));
}

Normaliser vec_normalize(const Pickle& pickle) {
  const Pickled& wrapper = pickle.root();
  const std::string type = python_name(wrapper);
  require(type.starts_with("stable_baselines") && type.ends_with(".VecNormalize"),
          "this pickle holds {}, and no VecNormalize: save 'mean' and 'std' with numpy.savez",
          type.empty() ? "plain data" : in_quotes(type));
  Normaliser normaliser{{}, {}, {}, "the VecNormalize"};
  if (pickled_number(pickle.attribute(wrapper, "norm_obs"), "norm_obs") == 0) {
    return normaliser;
  }
  const Pickled* statistics = pickle.attribute(wrapper, "obs_rms");
  const Pickled* observations = pickle.attribute(wrapper, "observation_space");
  require(statistics != nullptr && observations != nullptr,
          "the VecNormalize has no statistics of its observations");
  const Space space = space_of(pickle, *observations);
  normaliser.shape = space.shape;
  normaliser.keys = space.keys;
  if (space.type != "Dict") {
    append_statistics(pickle, statistics, std::ssize(space.low), normaliser);
  }
  require(space.keys.size() <= kMostSpaceParts, "the Dict is over the limit of {} parts",
          kMostSpaceParts);
  // Files from before `norm_obs_keys` have statistics for just the keys that are normalised.
  const Pickled* chosen = pickle.attribute(wrapper, "norm_obs_keys");
  for (size_t k = 0; k < space.keys.size(); ++k) {
    const std::string& key = space.keys[k];
    require(space.sizes[k] > 0, "the observation's part {} is neither a Box nor Discrete",
            in_quotes(key));
    const bool applied = chosen == nullptr || chosen->kind != Pickled::Kind::sequence ||
                         std::ranges::count(chosen->items, key, &Pickled::text) > 0;
    append_statistics(pickle, applied ? pickle.find(statistics, key) : nullptr, space.sizes[k],
                      normaliser);
  }
  return normaliser;
}

Normaliser npz_normaliser(const NamedTensors& file) {
  require(file.tensors.contains("mean") && file.tensors.contains("std"),
          "an npz file of a normaliser needs the arrays 'mean' and 'std'");
  for (const auto& [name, tensor] : file.tensors) {
    require(name == "mean" || name == "std" || name == "clip" || name == "var" || name == "count",
            "the array {} may change the normaliser: save only 'mean', 'std' and 'clip'",
            in_quotes(name));
  }
  Index count = 1;
  for (const char* name : {"mean", "std"}) {
    count = std::max(count, element_count(file.tensors.at(name).shape));
  }
  const auto entries = [&](const char* name) -> Vector {
    const Vector values = flat_values(file.tensors.at(name));
    require(values.size() == count || values.size() == 1,
            "the array '{}' has {} entries, but needs 1 or {}", name, values.size(), count);
    return values.size() == count ? values : Vector::Constant(count, values[0]);
  };
  return {entries("mean"), entries("std"),
          file.tensors.contains("clip") ? entries("clip") : Vector::Constant(count, HUGE_VAL),
          "the normaliser"};
}

Graph normalising_graph(const Normaliser& normaliser) {
  const Index count = normaliser.mean.size();
  std::vector<Activation> clips;
  for (Index k = 0; k < count; ++k) {
    const double spread = normaliser.spread[k];
    const double limit = normaliser.limit[k];
    require(std::isfinite(normaliser.mean[k]) && std::isnormal(spread) && spread > 0 && limit > 0,
            "for input {}, {} has the mean {}, the deviation {} and the clip {}: the first two "
            "must be finite, and the last two positive",
            k, normaliser.title, normaliser.mean[k], spread, limit);
    clips.push_back(std::isinf(limit)
                        ? Activation::named("identity")
                        : Activation::piecewise_linear({-limit, limit}, {0, 1, 0}, -limit));
  }
  GraphBuilder builder(count);
  builder.name("normaliser");
  auto value =
      builder.apply(GraphBuilder::input(), LinearOperator::identity(count), -normaliser.mean);
  value = builder.apply(value, LinearOperator::diagonal(normaliser.spread.cwiseInverse()));
  return builder.finish(
      normaliser.limit.array().isInf().all() ? value : builder.activate(value, std::move(clips)));
}

Normaliser torch_normaliser(std::string_view bytes) {
  Normaliser normaliser;
  read_torch_file(bytes, [&](const Pickle& pickle, const Storages& storages) {
    normaliser = only_stored_normaliser(find_checkpoint(pickle, storages, true).weights);
    return GraphModel(normalising_graph(normaliser));
  });
  return normaliser;
}

}  // namespace

Normaliser parse_normaliser(std::string_view bytes) {
  const std::string unpacked = is_gzip(bytes) ? gunzip(bytes) : "";
  bytes = is_gzip(bytes) ? std::string_view(unpacked) : bytes;
  if (is_zip(bytes)) {
    ZipArchive archive(bytes);
    if (is_npz(archive)) {
      return npz_normaliser(parse_npz(archive));
    }
    if (is_torch_zip(archive)) {
      return torch_normaliser(bytes);
    }
  }
  require(bytes.starts_with('\x80'),
          "this is neither a VecNormalize pickle nor an npz file with 'mean' and 'std'");
  return is_old_torch(bytes) ? torch_normaliser(bytes) : vec_normalize(Pickle(bytes));
}

Normaliser read_normaliser(const std::filesystem::path& path) {
  try {
    return parse_file(path, parse_normaliser);
  } catch (const InputError& error) {
    refuse("`normalize`: {}", error.what());
  }
}

bool names_normaliser(const ReadOptions& options) {
  return !options.normalize.empty() && options.normalize != "none";
}

void put_first(const Normaliser& normaliser, GraphModel& model) {
  model.measured_in = "raw";
  if (normaliser.mean.size() == 0) {
    model.assumptions.push_back(normaliser.title + " leaves the observations as they are");
    return;
  }
  const Index inputs = model.graph.inputs() - model.state.size;
  require(normaliser.mean.size() == inputs, "{} is for {} inputs, but the network has {}",
          normaliser.title, normaliser.mean.size(), inputs);
  GraphBuilder builder(model.graph.inputs());
  const auto part = [&](Index first, Index end) {
    return end - first == model.graph.inputs()
               ? GraphBuilder::input()
               : builder.apply(
                     GraphBuilder::input(),
                     LinearOperator::gather(shaped::counting(first, end), model.graph.inputs()));
  };
  GraphBuilder::Value x = append_graph(builder, part(0, inputs), normalising_graph(normaliser));
  if (model.state.size > 0) {
    x = builder.concatenate({x, part(inputs, model.graph.inputs())});
  }
  model.graph = builder.finish(append_graph(builder, x, model.graph));
  model.earlier = nullptr;
  const double limit = normaliser.limit.minCoeff();
  model.assumptions.push_back(
      fmt::format("{} is applied first, {}and its deviations' inverses are rounded to float64",
                  normaliser.title, std::isinf(limit) ? "" : fmt::format("clips at {}, ", limit)));
}

void note_missing_normaliser(std::string_view evidence, const ReadOptions& options,
                             GraphModel& model) {
  if (names_normaliser(options)) {
    return;
  }
  model.measured_in = "normalised";
  if (options.normalize.empty()) {
    model.guesses.push_back(
        {"the network without its normaliser",
         fmt::format("give `normalize` FILE, since {}, or `normalize` none for the network on "
                     "normalised inputs",
                     evidence)});
    return;
  }
  model.assumptions.emplace_back("the normaliser is left out, so the inputs are normalised ones");
  model.input_lower = model.input_upper = Vector();  // they bound the raw ones
}

}  // namespace kinkbound::io::policy
