#include "formats/policy/policy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "formats/containers/file.hpp"
#include "formats/policy/normaliser.hpp"
#include "formats/policy/normaliser_beside.hpp"
#include "formats/policy/settings.hpp"
#include "formats/torch/modules.hpp"
#include "formats/torch/torch_file.hpp"
#include "lower/functions.hpp"
#include "lower/joined.hpp"
#include "lower/recurrent.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::policy {
namespace {

using shaped::scalar;
using shaped::Tensor;
using StateDict = std::map<std::string, LazyTensor>;

enum class Family : std::uint8_t { actor_critic, sac, td3, dqn, qrdqn, ars, ars_linear };

Family family_of(const std::string& policy_class) {
  static const std::map<std::string_view, Family> modules{
      {"stable_baselines3.common.policies", Family::actor_critic},
      {"stable_baselines3.ppo.policies", Family::actor_critic},
      {"stable_baselines3.sac.policies", Family::sac},
      {"stable_baselines3.td3.policies", Family::td3},
      {"stable_baselines3.dqn.policies", Family::dqn},
      {"sb3_contrib.common.maskable.policies", Family::actor_critic},
      {"sb3_contrib.common.recurrent.policies", Family::actor_critic},
      {"sb3_contrib.crossq.policies", Family::sac},
      {"sb3_contrib.tqc.policies", Family::sac},
      {"sb3_contrib.qrdqn.policies", Family::qrdqn},
      {"sb3_contrib.ars.policies", Family::ars}};
  const auto found = modules.find(policy_class.substr(0, policy_class.rfind('.')));
  require(found != modules.end(), "the policy class {} is not read: export the policy to ONNX",
          in_quotes(policy_class));
  return policy_class.ends_with(".ARSLinearPolicy") ? Family::ars_linear : found->second;
}

/// The ATen operator. Each class is made with its default arguments.
std::string activation_of(const Settings& settings, Family family) {
  const std::string type =
      settings.text("activation_fn", family == Family::actor_critic ? "torch.nn.modules.Tanh"
                                                                    : "torch.nn.modules.ReLU");
  const auto name = default_activation_operator(type.substr(type.rfind('.') + 1));
  if (!type.starts_with("torch.nn.modules.") || !name) {
    refuse("the policy's activation {} is not read", in_quotes(type));
  }
  return *name;
}

/// The name of the part of the policy that acts, with its dot.
std::string actor_prefix(Family family) {
  if (family == Family::sac || family == Family::td3) {
    return "actor.";
  }
  if (family == Family::dqn || family == Family::qrdqn) {
    return family == Family::dqn ? "q_net." : "quantile_net.";
  }
  return "";
}

/// Weights that the deterministic action does not use.
bool serves_only_training(std::string_view name) {
  return name.starts_with("value_net.") || name.starts_with("mlp_extractor.value_net.") ||
         name.starts_with("vf_features_extractor.") || name.starts_with("log_std") ||
         name.starts_with("sde_features_extractor.") || name.starts_with("lstm_critic.") ||
         name.starts_with("critic.");
}

/// Whether the policy itself joins the parts of a Dict, in their order.
bool joins_parts(const Settings& settings) {
  return settings.policy_class.find("MultiInput") != std::string::npos;
}

class PolicyReader {
 public:
  PolicyReader(const Settings& settings, const StateDict& all,
               const std::optional<Activation>& given)
      : settings_(settings),
        family_(family_of(settings.policy_class)),
        given_(given),
        activation_(given ? "" : activation_of(settings, family_)),
        weights_(actor_weights(all)),
        machine_(input_count() + state_size(), {}) {
    require(!given || !settings.has_keywords,
            "a stable-baselines3 file names its own activation: `activation` is for one that was "
            "saved without its policy_kwargs");
    if (!settings.has_keywords) {
      graph_.assume("the file has no policy_kwargs: but for the activation, all are defaults");
    }
    if (!settings.has_keywords && !given) {
      graph_.guess(activation_ + " as the activation",
                   "give `activation`, since the policy was saved without its policy_kwargs");
    }
  }

  GraphModel read(bool may_be_head) {
    const Index state = state_size();
    const Tensor observed =
        state == 0 ? graph_.input() : graph_.slice(graph_.input(), 0, 0, input_count());
    std::vector<Tensor> next_state;
    const Tensor output = act(remembered(features(observed), next_state));
    require(weights_.empty(), "the policy has the weight {}, which is no part of a standard one",
            in_quotes(weights_.empty() ? "" : weights_.begin()->first));
    next_state.insert(next_state.begin(), shaped::reshaped(output, {-1}));
    GraphModel model = state == 0 ? graph_.finish(output, may_be_head)
                                  : graph_.finish_whole(graph_.concatenate(next_state, 0));
    model.state.size = state;
    const Space& space = settings_.observations;
    model.input_lower = Eigen::Map<const Vector>(space.low.data(), std::ssize(space.low));
    model.input_upper = Eigen::Map<const Vector>(space.high.data(), std::ssize(space.high));
    return model;
  }

 private:
  [[nodiscard]] StateDict actor_weights(const StateDict& all) const {
    const std::string prefix = actor_prefix(family_);
    StateDict kept;
    for (const auto& [name, tensor] : all) {
      if (name.starts_with(prefix) && !serves_only_training(name.substr(prefix.size()))) {
        // The actor's own extractor comes later in this order, and replaces the shared one.
        kept[name.substr(prefix.size() + (name.starts_with("pi_features") ? 3 : 0))] = tensor;
      }
    }
    return kept;
  }

  [[nodiscard]] bool has(const std::string& layer) const {
    return weights_.contains(layer + ".weight");
  }

  [[nodiscard]] Index input_count() const {
    if (settings_.observations.type == "Box") {
      return std::ssize(settings_.observations.low);
    }
    if (const auto lstm = weights_.find("lstm_actor.weight_ih_l0");
        lstm != weights_.end() && lstm->second.shape.size() == 2) {
      return lstm->second.shape[1];
    }
    for (const char* first :
         {"mlp_extractor.shared_net.0", "mlp_extractor.policy_net.0", "action_net", "action_net.0",
          "latent_pi.0", "latent_pi.1", "mu", "mu.0", "q_net.0", "quantile_net.0"}) {
      if (has(first) && weights_.at(first + std::string(".weight")).shape.size() == 2) {
        return weights_.at(first + std::string(".weight")).shape[1];
      }
    }
    refuse("the policy has no first layer");
  }

  /// RecurrentPPO's h and c for each layer of its LSTM.
  [[nodiscard]] Index state_size() const {
    Index size = 0;
    for (const auto& [name, tensor] : weights_) {
      if (name.starts_with("lstm_actor.weight_hh_l") && tensor.shape.size() == 2) {
        size += 2 * tensor.shape[1];
      }
    }
    return size;
  }

  /// The last inputs are the h of all layers, and then their c.
  Tensor remembered(Tensor x, std::vector<Tensor>& next_state) {
    const Index half = state_size() / 2;
    Index first = graph_.input().shape[0] - 2 * half;
    std::vector<Tensor> cells;
    for (int layer = 0; state_size() > 0; ++layer) {
      graph_.name("lstm_actor");
      const auto stored = [&](const char* name) {
        return take(fmt::format("lstm_actor.{}_l{}", name, layer));
      };
      shaped::Cell cell{shaped::Cell::Kind::lstm, "ifgo", stored("weight_ih"), stored("weight_hh")};
      if (weights_.contains(fmt::format("lstm_actor.bias_ih_l{}", layer))) {
        cell.input_bias = stored("bias_ih");
        cell.state_bias = stored("bias_hh");
      }
      const Index units = shaped::zero_state(cell, 1).h.shape[1];
      const auto old = [&](Index start) {
        return shaped::reshaped(graph_.slice(graph_.input(), 0, start, start + units), {1, -1});
      };
      const shaped::CellState state = shaped::cell_step(graph_, cell, shaped::reshaped(x, {1, -1}),
                                                        {old(first), old(first + half)});
      x = next_state.emplace_back(shaped::reshaped(state.h, {-1}));
      cells.push_back(shaped::reshaped(state.c, {-1}));
      first += units;
    }
    next_state.insert(next_state.end(), cells.begin(), cells.end());
    return x;
  }

  Tensor take(const std::string& name) {
    const auto entry = weights_.extract(name);
    require(!entry.empty(), "the policy has no weight {}", in_quotes(actor_prefix(family_) + name));
    Matrix numbers(shaped::entry_count(entry.mapped().shape), 1);
    graph_.spend(numbers.size());
    entry.mapped().decode_to(numbers.data());
    return shaped::Tensor::of(entry.mapped().shape, std::move(numbers));
  }

  Tensor call(std::string_view name, const std::vector<Tensor>& tensors,
              aten::Arguments settings = {}) {
    for (const Tensor& tensor : tensors) {
      settings.positional.push_back(aten::fresh(tensor));
    }
    return machine_.call(name, std::move(settings), "the policy").tensor();
  }

  Tensor activated(const Tensor& x) {
    return given_ ? graph_.activate(x, std::vector{*given_}) : call(activation_, {x});
  }

  Tensor linear(const Tensor& x, const std::string& layer) {
    graph_.name(actor_prefix(family_) + layer);
    const Tensor product = graph_.dense(x, take(layer + ".weight"));
    const bool optional = family_ == Family::ars || family_ == Family::ars_linear;
    return optional && !weights_.contains(layer + ".bias")
               ? product
               : graph_.add(product, shaped::reshaped(take(layer + ".bias"), product.shape));
  }

  /// Layers 0, 2, 4, ... of a Sequential, with the activation between them and perhaps after.
  Tensor layers(Tensor x, const std::string& sequential, bool activated_last) {
    const auto layer = [&](int place) { return fmt::format("{}.{}", sequential, place); };
    for (int place = 0; has(layer(place)) || (place == 0 && !activated_last); place += 2) {
      x = linear(x, layer(place));
      if (activated_last || has(layer(place + 2))) {
        x = activated(x);
      }
    }
    return x;
  }

  /// CrossQ's BatchRenorm, which in eval mode is a batch norm under other names.
  Tensor renormalised(const Tensor& x, const std::string& layer) {
    graph_.name(actor_prefix(family_) + layer);
    weights_.erase(layer + ".steps");
    const double epsilon = settings_.number("batch_norm_eps", 1e-3);
    const Tensor variance = take(layer + ".ra_var");
    const Tensor mean = take(layer + ".ra_mean");
    const Tensor scale = take(layer + ".scale");
    return shaped::batch_norm(graph_, x, mean, variance, epsilon, scale, take(layer + ".bias"));
  }

  /// SAC's hidden layers. CrossQ renormalises before each of them, and after the last.
  Tensor sac_latent(Tensor x) {
    const auto layer = [](int place) { return fmt::format("latent_pi.{}", place); };
    if (!weights_.contains(layer(0) + ".ra_mean")) {
      return layers(x, "latent_pi", true);
    }
    int place = 0;
    for (; has(layer(place + 1)); place += 3) {
      x = activated(linear(renormalised(x, layer(place)), layer(place + 1)));
    }
    return renormalised(x, layer(place));
  }

  /// The extractor of Mnih et al. (2015), whose strides the weights do not show.
  Tensor nature_cnn(Tensor x) {
    for (const auto& [place, stride] : {std::pair(0, 4), {2, 2}, {4, 1}}) {
      const std::string layer = fmt::format("features_extractor.cnn.{}", place);
      graph_.name(layer);
      const Tensor kernel = take(layer + ".weight");
      x = call("conv2d", {x, kernel, take(layer + ".bias")}, {{}, {{"stride", Index{stride}}}});
      x = call("relu", {x});
    }
    return graph_.activate(linear(shaped::reshaped(x, {-1}), "features_extractor.linear.0"),
                           "relu");
  }

  Tensor features(Tensor x) {
    const std::string standard = "stable_baselines3.common.torch_layers.";
    const std::string type = settings_.text("features_extractor_class", standard.c_str());
    require(type.starts_with(standard),
            "the policy's features extractor {} is not in the file: export the policy to ONNX",
            in_quotes(type));
    const Space& space = settings_.observations;
    if (space.type == "Dict") {
      require(!space.image, "images inside a Dict of observations are not read");
      std::vector<std::string> keys;
      std::ranges::transform(space.keys, std::back_inserter(keys), in_quotes);
      graph_.assume(joins_parts(settings_)
                        ? fmt::format("the input joins the observation's {} in that order, "
                                      "with discrete parts one-hot",
                                      fmt::join(keys, ", "))
                        : "the input is the observation's parts as its wrapper joins them");
    } else if (space.type == "Discrete" || space.type == "MultiDiscrete") {
      graph_.assume("the input is the one-hot code of the discrete observation");
    } else if (space.image && settings_.flag("normalize_images", true)) {
      x = graph_.divide(x, scalar(255));
    }
    if (!has("features_extractor.cnn.0")) {
      return x;
    }
    Shape shape = space.shape;
    shape.insert(shape.begin(), 1);
    graph_.assume(fmt::format("the input is an image of {}, with its channels first",
                              shape_text(space.shape)));
    return nature_cnn(shaped::reshaped(x, shape));
  }

  /// `predict` scales an action from [-1, 1] to the Box if the policy says that it is squashed,
  /// and else clips it.
  Tensor within_box(const Tensor& x, bool scaled) {
    const Space& box = settings_.actions;
    require(box.type == "Box" && x.shape == Shape{std::ssize(box.low)},
            "the policy's last layer does not fit its action space");
    graph_.name("action");
    const Tensor low = shaped::constant(x.shape, box.low);
    const Tensor high = shaped::constant(x.shape, box.high);
    if (!scaled) {
      graph_.assume("the output is the deterministic action, clipped to the action space");
      return graph_.clip(x, low, high);
    }
    graph_.assume("the output is the deterministic action, scaled to the action space");
    const Tensor half = graph_.divide(graph_.subtract(high, low), scalar(2));
    return graph_.add(graph_.multiply(x, half), graph_.add(low, half));
  }

  Tensor scores(const Tensor& x, const char* what) {
    graph_.assume(fmt::format("the outputs are the {} of the discrete actions", what));
    return x;
  }

  Tensor sac_mean(const Tensor& latent) {
    if (has("mu")) {
      return linear(latent, "mu");
    }
    const double limit = settings_.number("clip_mean", 2);
    return graph_.clip(linear(latent, "mu.0"), scalar(-limit), scalar(limit));
  }

  Tensor mean_quantiles(const Tensor& x) {
    const double count = settings_.number("n_quantiles", 200);
    require(count >= 1 && count <= static_cast<double>(x.shape[0]), "n_quantiles is {}", count);
    const Tensor table = shaped::reshaped(x, {static_cast<Index>(count), -1});
    return shaped::means(graph_, table, shaped::across_axes(table.shape, {0}));
  }

  Tensor act(Tensor x) {
    const bool continuous = settings_.actions.type == "Box";
    const bool squashed = settings_.flag("squash_output", family_ == Family::ars);
    switch (family_) {
      case Family::sac:
        return within_box(graph_.activate(sac_mean(sac_latent(x)), "tanh"), true);
      case Family::td3:
        return within_box(graph_.activate(layers(x, "mu", false), "tanh"), true);
      case Family::dqn:
        return scores(layers(x, "q_net", false), "Q-values");
      case Family::qrdqn:
        return scores(mean_quantiles(layers(x, "quantile_net", false)), "Q-values");
      case Family::actor_critic:
        x = layers(layers(x, "mlp_extractor.shared_net", true), "mlp_extractor.policy_net", true);
        x = linear(x, "action_net");
        break;
      case Family::ars:
      case Family::ars_linear:
        // Before sb3-contrib 1.7, a linear policy's layer was in no Sequential.
        x = has("action_net") ? linear(x, "action_net") : layers(x, "action_net", false);
        break;
    }
    if (!continuous) {
      const bool masked = settings_.policy_class.find("Maskable") != std::string::npos;
      return scores(x, masked ? "logits, before any mask," : "logits");
    }
    const bool has_tanh = squashed && (family_ != Family::actor_critic || settings_.use_sde);
    return within_box(has_tanh ? graph_.activate(x, "tanh") : x, squashed);
  }

  const Settings& settings_;
  Family family_;
  std::optional<Activation> given_;
  std::string activation_;
  /// Those that are not used yet, without the actor's prefix.
  StateDict weights_;
  aten::Machine machine_;
  shaped::TensorGraph& graph_ = machine_.graph;
};

/// A wrapper between the two may stack, transpose or join the observations.
void require_same_observations(const Normaliser& normaliser, const Settings& settings) {
  const Space& space = settings.observations;
  const bool has_space = !normaliser.shape.empty() || !normaliser.keys.empty();
  const bool same_box =
      normaliser.shape == space.shape ||
      (space.shape.size() == 1 && element_count(normaliser.shape) == space.shape[0]);
  require(!has_space || (same_box && normaliser.keys == space.keys &&
                         (space.keys.empty() || joins_parts(settings))),
          "the VecNormalize has other observations than the policy takes: if it is this policy's, "
          "save its 'mean', 'std' and 'clip' in the order of the policy's inputs with numpy.savez");
}

void account_for_normaliser(const Settings& settings, const std::filesystem::path& path,
                            const ModelRequest& options, GraphModel& model) {
  if (options.normaliser) {
    require_same_observations(*options.normaliser, settings);
  } else if (const auto beside =
                 vec_normalize_beside(path, model.graph.inputs() - model.state.size)) {
    note_missing_normaliser(*beside, options, model);
  } else if (settings.was_normalised) {
    note_missing_normaliser("it was trained behind a VecNormalize", options, model);
  } else if (options.normalize.empty()) {
    model.assumptions.emplace_back(
        "the file shows no normaliser: if the policy had one, give it with `normalize`");
  }
}

}  // namespace

GraphModel read_archive(ZipArchive& archive, const std::filesystem::path& path,
                        const ModelRequest& options) {
  const Settings settings = settings_from(archive.read("data"));
  const auto read = [&](const Pickle& pickle, const Storages& storages) {
    StateDict weights;
    const std::vector<Pickle::Entry> entries = pickle.entries(&pickle.root());
    require_tensor_count(entries.size());
    for (const auto& [key, value] : entries) {
      const std::string name(key->text.substr(0, 256));
      require(is_torch_tensor(*value), "the policy's {} is no tensor", in_quotes(name));
      weights[name] = torch_tensor(*value, name, storages);
    }
    return PolicyReader(settings, weights, options.activation).read(!options.head.empty());
  };
  GraphModel model = read_torch_file(archive.read("policy.pth"), read);
  if (joins_parts(settings)) {
    model.input_names = entry_names(settings.observations.keys, settings.observations.sizes);
  }
  account_for_normaliser(settings, path, options, model);
  return model;
}

}  // namespace kinkbound::io::policy
