#include "formats/keras/calls.hpp"

#include <algorithm>
#include <set>

#include "formats/containers/file.hpp"

// NOLINTBEGIN(misc-no-recursion): up to kMostNestedModels
namespace kinkbound::io::keras {
namespace {

constexpr int kMostNestedModels = 16;
constexpr int kMostLayerCalls = 20000;
constexpr const char* kUnknownOrder =
    "the file does not show the order of a nested model's outputs, as with an OrderedDict or "
    "numbers as keys: let that model return a list";

template <typename Work>
std::invoke_result_t<Work> in_layer(const LayerPlace& place, const Work& work) {
  const auto title = [&] {
    return fmt::format("layer {} ({})", in_quotes(place.name), in_quotes(place.type));
  };
  try {
    return work();
  } catch (const InputError& error) {
    refuse("{}: {}", title(), error.what());
  } catch (const Json::exception&) {
    refuse("{}: its settings are damaged, or are not those of Keras 2 or 3", title());
  }
}

/// A model adds or drops a last axis of length 1 to meet its Input.
Tensor with_declared_rank(Tensor x, const Json& input_layer) {
  const std::optional<Shape> lengths = declared_lengths(input_layer.at("config"));
  if (lengths && x.rank() == lengths->size() + 2 && x.shape.back() == 1) {
    x.shape.pop_back();
  } else if (lengths && !lengths->empty() && x.rank() == lengths->size() && lengths->back() == 1) {
    x.shape.push_back(1);
  }
  return x;
}

class ModelReader {
 public:
  explicit ModelReader(Context& context) : context_(context) {}

  [[nodiscard]] const std::string& version() const { return context_.version; }
  /// No places stand for all outputs.
  KeyedTensors model(const Json& description, const Weights& weights, KeyedTensors values,
                     const std::vector<size_t>& wanted);
  KeyedTensors call(const Json& layer, const LayerPlace& place, const Weights& weights,
                    KeyedTensors inputs);

 private:
  Context& context_;
  int level_ = 0;
  int calls_ = 0;
};

/// Makes each call once.
class Functional {
 public:
  Functional(ModelReader& reader, const Json& description, const Weights& weights)
      : reader_(reader),
        description_(description),
        layers_(layers_of(description)),
        places_(places_of(layers_)),
        weights_(weights) {
    for (size_t k = 0; k < places_.size(); ++k) {
      require(numbers_.emplace(places_[k].name, k).second, "two layers are named {}",
              in_quotes(places_[k].name));
    }
    for (const Json& layer : layers_) {
      for (const Reference& reference : references_in(layer.at("inbound_nodes"))) {
        read_calls_[reference.layer].insert(reference.call);
      }
    }
    for (const Reference& end : ends_of(description, "output_layers")) {
      output_calls_[end.layer].insert(end.call);
    }
  }

  KeyedTensors outputs(const KeyedTensors& inputs, const std::vector<size_t>& wanted) {
    bind(inputs);
    std::vector<Reference> ends = ends_of(description_, "output_layers");
    if (!wanted.empty()) {
      const std::vector<Reference> all = std::exchange(ends, {});
      std::ranges::transform(wanted, std::back_inserter(ends), [&](size_t k) { return all.at(k); });
    }
    KeyedTensors values;
    for (const Reference& end : ends) {
      const Call call = call_of(end, true);
      make(call);
      values.push_back({results_.at(call).at(end.result).tensor, end.key});
    }
    return wanted.empty() ? in_order_of_results(std::move(values), ends) : values;
  }

 private:
  /// A layer's place in the list, and a place among its calls.
  using Call = std::pair<size_t, Index>;

  [[nodiscard]] size_t number_of(const Reference& reference) const {
    const auto found = numbers_.find(reference.layer);
    require(found != numbers_.end(), "the model has no layer {}", in_quotes(reference.layer));
    return found->second;
  }

  /// Keras 3 counts a nested functional model's calls from 1 among the outputs, and from 0
  /// elsewhere. Keras 2 has one count, whose start depends on the version and on how the nested
  /// model was built. Every call that is listed is also used, so the least number is the first.
  [[nodiscard]] Call call_of(const Reference& reference, bool is_output) {
    const size_t number = number_of(reference);
    const Json& layer = layers_[number];
    if (!is_model(layer) && !reader_.version().starts_with("3.")) {
      return {number, reference.call};
    }
    std::set<Index>& read = read_calls_[reference.layer];
    std::set<Index>& given = output_calls_[reference.layer];
    if (!reader_.version().starts_with("3.")) {
      const auto least = [&](const std::set<Index>& calls) {
        return calls.empty() ? reference.call : *calls.begin();
      };
      return {number, reference.call - std::min(least(read), least(given))};
    }
    const Index first_output = is_model(layer) && !is_sequential(layer) ? 1 : 0;
    require(layer.at("inbound_nodes").empty() || read.contains(0) || given.contains(first_output),
            "the calls of {} are numbered as in another model: save it with a newer Keras",
            in_quotes(reference.layer));
    return {number, reference.call - (is_output ? first_output : 0)};
  }

  /// A dictionary's entries go to the inputs with their keys, or else with their names.
  void bind(const KeyedTensors& inputs) {
    const std::vector<Reference> starts = ends_of(description_, "input_layers");
    const bool by_key = !inputs.empty() && !inputs[0].key.empty();
    require(by_key || starts.size() == inputs.size(),
            "a nested model takes {} inputs, and is given {}", starts.size(), inputs.size());
    for (size_t k = 0; k < starts.size(); ++k) {
      const std::string& key = starts[k].key.empty() ? starts[k].layer : starts[k].key;
      const size_t place =
          by_key ? std::ranges::find(inputs, key, &KeyedTensor::key) - inputs.begin() : k;
      require(place < inputs.size(), "the dictionary that it is given has no entry {}",
              in_quotes(key));
      const std::string_view version = reader_.version();
      require(place == k || !(version.starts_with("3.6.") || version.starts_with("3.7.")),
              "Keras {} takes its dictionary in order, and other versions by name: give it a list",
              version);
      const size_t number = number_of(starts[k]);
      in_layer(places_[number], [&] { require_readable(layers_[number]); });
      results_[{number, starts[k].call}] = {
          {with_declared_rank(inputs[place].tensor, layers_[number])}};
    }
  }

  /// A dictionary's results are numbered by sorted keys, but an OrderedDict's or those with numbers
  /// as keys are not, and the file spells all three alike. What tells them apart is that the layers
  /// which nothing else reads are listed in the order of their results.
  KeyedTensors in_order_of_results(KeyedTensors values, const std::vector<Reference>& ends) {
    std::map<size_t, size_t> first_results;
    for (size_t k = 0; k < ends.size(); ++k) {
      if (read_calls_[ends[k].layer].empty() && !is_input(ends[k])) {
        first_results.try_emplace(number_of(ends[k]), k);
      }
    }
    if (description_.at("config").at("output_layers").is_array() && values[0].key.empty()) {
      return values;
    }
    if (first_results.size() < ends.size()) {
      require(std::ranges::is_sorted(first_results, {}, [](const auto& it) { return it.second; }),
              "{}", kUnknownOrder);
      return values;
    }
    KeyedTensors ordered;
    for (const auto& [number, place] : first_results) {
      ordered.push_back(std::move(values[place]));
    }
    return ordered;
  }

  [[nodiscard]] bool is_input(const Reference& reference) const {
    return places_[number_of(reference)].type == "InputLayer";
  }

  void make(const Call& last) {
    std::vector<Call> pending{last};
    std::set<Call> opened;
    while (!pending.empty()) {
      const Call next = pending.back();
      const size_t before = pending.size();
      if (!results_.contains(next)) {
        try_call(next, pending);
        require(opened.insert(next).second || pending.size() == before,
                "the layer {} depends on itself", in_quotes(places_[next.first].name));
      }
      if (pending.size() == before) {
        pending.pop_back();
      }
    }
  }

  static KeyedTensor result_for(const Reference& reference, const KeyedTensors& results) {
    const KeyedTensor& result = results.at(reference.result);
    const Shape& shape = result.tensor.shape;
    require(result.key.empty() || !reference.lengths ||
                (!shape.empty() && *reference.lengths == Shape(shape.begin() + 1, shape.end())),
            "{}", kUnknownOrder);
    return {result.tensor, reference.key};
  }

  /// Or else adds the calls that it waits for to `pending`.
  void try_call(const Call& call, std::vector<Call>& pending) {
    const Json& layer = layers_[call.first];
    const LayerPlace& place = places_[call.first];
    const std::vector<Operand> operands =
        in_layer(place, [&] { return operands_of(layer.at("inbound_nodes").at(call.second)); });
    const size_t before = pending.size();
    KeyedTensors inputs;
    for (const Operand& operand : operands) {
      const auto* reference = std::get_if<Reference>(&operand);
      if (reference == nullptr) {
        inputs.push_back({std::get<Tensor>(operand)});
      } else if (const Call source = call_of(*reference, false); results_.contains(source)) {
        inputs.push_back(result_for(*reference, results_.at(source)));
      } else {
        pending.push_back(source);
      }
    }
    if (pending.size() == before) {
      results_[call] = reader_.call(layer, place, weights_, std::move(inputs));
    }
  }

  ModelReader& reader_;
  const Json& description_;
  const Json& layers_;
  std::vector<LayerPlace> places_;
  const Weights& weights_;
  std::map<std::string, size_t> numbers_;
  /// By layer: the numbers of the calls that other layers read, and of those that are outputs.
  std::map<std::string, std::set<Index>> read_calls_;
  std::map<std::string, std::set<Index>> output_calls_;
  std::map<Call, KeyedTensors> results_;
};

KeyedTensors ModelReader::model(const Json& description, const Weights& weights,
                                KeyedTensors values, const std::vector<size_t>& wanted) {
  require(++level_ <= kMostNestedModels, "the Keras models nest past the limit of {} levels",
          kMostNestedModels);
  if (is_sequential(description)) {
    const Json& layers = layers_of(description);
    const std::vector<LayerPlace> places = places_of(layers);
    for (size_t k = 0; k < layers.size(); ++k) {
      require(!weights.shows_repeated_layer(places[k]),
              "a Sequential uses one {} layer twice, which its file leaves out, so that even "
              "Keras loads another function: build it as a functional model",
              in_quotes(places[k].type));
      values = call(layers[k], places[k], weights, std::move(values));
    }
  } else {
    values = Functional(*this, description, weights).outputs(values, wanted);
  }
  --level_;
  return values;
}

KeyedTensors ModelReader::call(const Json& layer, const LayerPlace& place, const Weights& weights,
                               KeyedTensors inputs) {
  require(++calls_ <= kMostLayerCalls, "the Keras model is over the limit of {} calls of layers",
          kMostLayerCalls);
  return in_layer(place, [&]() -> KeyedTensors {
    require_readable(layer);
    if (is_model(layer)) {
      return model(layer, weights.of_model(place), std::move(inputs), {});
    }
    std::vector<Tensor> tensors;
    std::ranges::transform(inputs, std::back_inserter(tensors), &KeyedTensor::tensor);
    if (place.type == "InputLayer" && tensors.size() == 1) {
      return {{with_declared_rank(tensors[0], layer)}};
    }
    context_.graph.name(place.name);
    return {{apply_layer({context_, place, layer.at("config"), weights, std::move(tensors)})}};
  });
}

}  // namespace

KeyedTensors call_model(Context& context, const Json& model, const Weights& weights,
                        KeyedTensors inputs, const std::vector<size_t>& wanted) {
  return ModelReader(context).model(model, weights, std::move(inputs), wanted);
}

}  // namespace kinkbound::io::keras
// NOLINTEND(misc-no-recursion)
