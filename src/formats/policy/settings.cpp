#include "formats/policy/settings.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "formats/containers/file.hpp"
#include "formats/containers/python_json.hpp"

namespace kinkbound::io::policy {
namespace {

using Json = nlohmann::json;

constexpr const char* kPickleKey = ":serialized:";

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  size_t bits = 0;
  size_t count = 0;
  for (const char letter : text.substr(0, text.find('='))) {
    const size_t digit = kDigits.find(letter);
    require(digit != std::string_view::npos, "the policy's settings are damaged");
    bits = bits << 6U | digit;
    if (count += 6; count >= 8) {
      count -= 8;
      bytes += static_cast<char>(bits >> count);
    }
  }
  return bytes;
}

template <typename Read>
auto read_pickled(const Json& data, const char* key, const Read& read) {
  require(data.contains(key) && data[key].contains(kPickleKey) && data[key][kPickleKey].is_string(),
          "the policy's settings have no {}", key);
  const std::string bytes = from_base64(data[key][kPickleKey].get<std::string>());
  std::string_view rest = bytes;
  return read(Pickle(rest));
}

Json plain_keywords(const Pickle& pickle) {
  require(pickle.root().kind == Pickled::Kind::dictionary, "policy_kwargs is no dictionary");
  Json keywords = Json::object();
  for (const auto& [key, value] : pickle.entries(&pickle.root())) {
    Json& entry = keywords[std::string(key->text)];
    if (value->kind == Pickled::Kind::integer) {
      entry = value->integer;
    } else if (value->kind == Pickled::Kind::real) {
      entry = value->real;
    } else if (value->kind == Pickled::Kind::global) {
      entry = python_name(*value);
    }
  }
  return keywords;
}

/// One that a later version adds could change the function.
void require_known_keywords(const Json& keywords) {
  static const std::set<std::string_view> known{"activation_fn",
                                                "batch_norm",
                                                "batch_norm_eps",
                                                "batch_norm_momentum",
                                                "clip_mean",
                                                "device",
                                                "enable_critic_lstm",
                                                "features_extractor_class",
                                                "features_extractor_kwargs",
                                                "full_std",
                                                "log_std_init",
                                                "lstm_hidden_size",
                                                "lstm_kwargs",
                                                "n_critics",
                                                "n_lstm_layers",
                                                "n_quantiles",
                                                "net_arch",
                                                "normalize_images",
                                                "optimizer_class",
                                                "optimizer_kwargs",
                                                "ortho_init",
                                                "renorm_warmup_steps",
                                                "sde_net_arch",
                                                "share_features_extractor",
                                                "shared_lstm",
                                                "squash_output",
                                                "use_expln",
                                                "use_sde",
                                                "with_bias"};
  require(keywords.is_object(), "policy_kwargs is no dictionary");
  for (const auto& [key, value] : keywords.items()) {
    require(known.contains(key), "the policy has the keyword {}, which is not read",
            in_quotes(key));
  }
}

bool truth(const Json& value, const char* key) {
  require(value.is_boolean() || value.is_number(), "the policy's {} is neither true nor false",
          key);
  return value != false && value != 0;
}

Space whole_space(const Pickle& pickle) { return space_of(pickle, pickle.root()); }

bool is_pickled(const Json& data, const char* key) {
  return data.contains(key) && data[key].is_object();
}

/// Empty if the member is no array of such observations.
std::optional<bool> lies_within(const Json& data, const char* key, const Space& box) {
  try {
    const std::vector<double> values = read_pickled(
        data, key, [&](const Pickle& pickle) { return pickled_array(&pickle.root(), key).values; });
    for (size_t k = 0; k < values.size() && !box.low.empty(); ++k) {
      if (values[k] < box.low[k % box.low.size()] || values[k] > box.high[k % box.low.size()]) {
        return false;
      }
    }
    return true;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// On-policy methods keep the original observation only behind a VecNormalize. Off-policy ones
/// always do, so there it shows only in a last observation that has left its space.
bool shows_normaliser(const Json& data, const Settings& settings) {
  constexpr std::array kOffPolicy{".sac.", ".td3.", ".dqn.", ".tqc.", ".qrdqn.", ".crossq."};
  if (std::ranges::none_of(kOffPolicy, [&](const char* module) {
        return settings.policy_class.find(module) != std::string::npos;
      })) {
    return is_pickled(data, "_last_original_obs");
  }
  return lies_within(data, "_last_original_obs", settings.observations) == true &&
         lies_within(data, "_last_obs", settings.observations) == false;
}

}  // namespace

bool Settings::flag(const char* key, bool absent) const {
  return keywords.contains(key) ? truth(keywords[key], key) : absent;
}

double Settings::number(const char* key, double absent) const {
  require(!keywords.contains(key) || keywords[key].is_number(), "the policy's {} is no number",
          key);
  return keywords.value(key, absent);
}

std::string Settings::text(const char* key, const char* absent) const {
  require(!keywords.contains(key) || keywords[key].is_string(),
          "the policy's {} is the user's own code, which is never run: export the policy to ONNX",
          key);
  return keywords.value(key, absent);
}

Settings settings_from(std::string_view data) {
  const Json parsed = parse_python_json(data, "the policy's settings");
  const auto class_name = [](const Pickle& pickle) {
    require(pickle.root().kind == Pickled::Kind::global,
            "the policy's class is the user's own code, which is never run: export it to ONNX");
    return python_name(pickle.root());
  };
  Settings settings{read_pickled(parsed, "policy_class", class_name),
                    parsed.value("policy_kwargs", Json::object()),
                    read_pickled(parsed, "observation_space", whole_space),
                    read_pickled(parsed, "action_space", whole_space),
                    truth(parsed.value("use_sde", Json(false)), "use_sde")};
  settings.has_keywords = parsed.contains("policy_kwargs");
  settings.was_normalised = shows_normaliser(parsed, settings);
  if (settings.keywords.contains(kPickleKey)) {
    settings.keywords = read_pickled(parsed, "policy_kwargs", plain_keywords);
  }
  require_known_keywords(settings.keywords);
  return settings;
}

}  // namespace kinkbound::io::policy
