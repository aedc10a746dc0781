#include "lower/rewrite/state.hpp"

#include <algorithm>
#include <utility>

#include "base/require.hpp"
#include "lower/head.hpp"
#include "lower/rewrite/entries.hpp"
#include "lower/rewrite/fusion.hpp"
#include "lower/rewrite/simplify.hpp"
#include "lower/selection.hpp"

namespace kinkbound::io::rewrite {
namespace {

constexpr Index kMostUnrolledSteps = 1024;
/// An LSTM's c grows by at most 1 a step, and no float can count further.
constexpr double kLargestState = 0x1p53;

/// Tells the entries of a state that no step takes out of [-1, 1].
class BoundedEntries {
 public:
  BoundedEntries(const Graph& step, Index size)
      : entries_(step.nodes()),
        output_(std::ssize(step.nodes()) - 1),
        first_input_(step.inputs() - size),
        first_output_(step.outputs() - size) {}

  /// The new value is a tanh, a gate times a tanh, or a gate's mean of a tanh and the old value.
  bool contains(Index place) {
    const Polynomial value = multiplied_out({output_, false, first_output_ + place});
    const Entry old{0, true, first_input_ + place};
    for (const auto& [factors, weight] : value) {
      const Entry kept = factors[0];
      require(kept.node != 0 || kept.place < first_input_ || kept == old || factors.size() != 2 ||
                  !is_gate(factors[1]),
              "the model returns the parts of its state in another order than it takes them");
    }
    if (value.size() == 1) {
      const auto& [factors, weight] = *value.begin();
      return std::abs(weight) <= 1 && std::ranges::all_of(factors, [&](Entry each) {
               return is_gate(each) || is_tanh(each);
             });
    }
    return value.size() == 3 && std::ranges::any_of(value, [&](const auto& term) {
             const std::vector<Entry>& pair = term.first;
             return pair.size() == 2 && (is_mean(value, pair[0], pair[1], old) ||
                                         is_mean(value, pair[1], pair[0], old));
           });
  }

 private:
  /// The weight of each sorted list of factors.
  using Polynomial = std::map<std::vector<Entry>, double>;

  [[nodiscard]] bool is_gate(Entry x) const { return entries_.is(x, Activation::Kind::sigmoid); }
  [[nodiscard]] bool is_tanh(Entry x) const { return entries_.is(x, Activation::Kind::tanh); }

  static std::vector<Entry> sorted_pair(Entry a, Entry b) {
    return {std::min(a, b), std::max(a, b)};
  }

  [[nodiscard]] bool is_mean(const Polynomial& value, Entry gate, Entry fresh, Entry old) const {
    const auto mean = [&](Entry shut, Entry open) {
      return Polynomial{{{shut}, 1}, {sorted_pair(gate, shut), -1}, {sorted_pair(gate, open), 1}};
    };
    return is_gate(gate) && is_tanh(fresh) &&
           (value == mean(fresh, old) || value == mean(old, fresh));
  }

  /// Through one product of short sums. Anything longer stays a factor by itself.
  Polynomial multiplied_out(Entry entry) {
    Polynomial result;
    const Sum sum = entries_.expanded(entry);
    result[{}] = sum.constant;
    for (const auto& [term, weight] : sum.terms) {
      const auto pairs = entries_.products(term);
      const Sum left = pairs.size() == 1 ? entries_.expanded(pairs[0].first) : Sum{{{term}}};
      const Sum right = pairs.size() == 1 ? entries_.expanded(pairs[0].second) : Sum{{}, 1};
      if (left.terms.size() + right.terms.size() > 4) {
        result[{term}] += weight;
        continue;
      }
      result[{}] += weight * left.constant * right.constant;
      for (const Multiple& one : left.terms) {
        result[{one.entry}] += weight * one.factor * right.constant;
        for (const Multiple& other : right.terms) {
          result[sorted_pair(one.entry, other.entry)] += weight * one.factor * other.factor;
        }
      }
      for (const Multiple& other : right.terms) {
        result[{other.entry}] += weight * other.factor * left.constant;
      }
    }
    std::erase_if(result, [](const auto& term) { return term.second == 0; });
    if (result.contains({})) {
      result.clear();
    }
    return result;
  }

  Entries entries_;
  Index output_;
  Index first_input_;
  Index first_output_;
};

GraphBuilder::Value entries_of(GraphBuilder& builder, GraphBuilder::Value x,
                               const shaped::Places& places) {
  return builder.apply(x, LinearOperator::gather(places, builder.size(x)));
}

/// The bounded entries are clipped first, so that a question on all of R^d is about real states.
Graph in_any_state(const Graph& step, const Vector& limits, Notes& notes) {
  const Index observed = step.inputs() - limits.size();
  shaped::Places bounded;
  shaped::Places kept = shaped::counting(0, step.inputs());
  shaped::Places clipped(step.inputs(), -1);
  for (Index place = observed; place < step.inputs(); ++place) {
    if (limits[place - observed] == 1) {
      clipped[place] = std::ssize(bounded);
      bounded.push_back(std::exchange(kept[place], -1));
    }
  }
  GraphBuilder builder(step.inputs());
  builder.name("state");
  GraphBuilder::Value x = GraphBuilder::input();
  if (!bounded.empty()) {
    const auto within =
        builder.activate(entries_of(builder, x, bounded), {Activation::named("hardtanh")});
    const auto others = entries_of(builder, x, kept);
    x = builder.add(others, entries_of(builder, within, clipped));
  }
  const auto outputs = entries_of(builder, append_graph(builder, x, step),
                                  shaped::counting(0, step.outputs() - limits.size()));
  return simplified(fused(builder.finish(outputs)), notes, observed);
}

Graph from_zero(const Graph& step, Index size, Index steps, Notes& notes) {
  const Index observed = step.inputs() - size;
  const Index outputs = step.outputs() - size;
  GraphBuilder builder(observed * steps);
  GraphBuilder::Value state = entries_of(builder, GraphBuilder::input(), shaped::Places(size, -1));
  GraphBuilder::Value last = state;
  for (Index k = 0; k < steps; ++k) {
    const auto seen = entries_of(builder, GraphBuilder::input(),
                                 shaped::counting(k * observed, (k + 1) * observed));
    last = append_graph(builder, builder.concatenate({seen, state}), step);
    state = entries_of(builder, last, shaped::counting(outputs, step.outputs()));
  }
  return simplified(fused(builder.finish(entries_of(builder, last, shaped::counting(0, outputs)))),
                    notes);
}

}  // namespace

void settle_state(GraphModel& model, const ReadOptions& options) {
  require(options.state.empty() || options.state == "any" || options.state == "zero",
          "`state` must be any or zero");
  require(options.steps == 0 || options.state == "zero", "`steps` goes with `state` zero");
  require(options.steps >= 0 && options.steps <= kMostUnrolledSteps, "`steps` must be from 1 to {}",
          kMostUnrolledSteps);
  State& state = model.state;
  if (state.size == 0) {
    require(options.state.empty(),
            "the model neither keeps nor returns a state: leave out `state`");
    return;
  }
  require(!options.state.empty(),
          "the model carries a state of {} values from one call to the next: give `state` any for "
          "one step's slope in the observation, in any state, or `state` zero with `steps` N for "
          "the last of N steps from a state of zeros",
          state.size);
  BoundedEntries bounded(model.graph, state.size);
  Vector limits(state.size);
  for (Index place = 0; place < state.size; ++place) {
    limits[place] = bounded.contains(place) ? 1 : kLargestState;
  }
  Notes notes{model.assumptions, {}};
  const Index observed = model.graph.inputs() - state.size;
  std::string sentence;
  if (options.state == "any") {
    model.graph = in_any_state(model.graph, limits, notes);
    sentence = fmt::format(
        "one step in any state: the observation's {} inputs are followed by the state's {}, of "
        "which {} stay within [-1, 1]",
        observed, state.size, (limits.array() == 1).count());
    state.limits = std::move(limits);
  } else {
    state.steps = std::max<Index>(options.steps, 1);
    model.graph = from_zero(model.graph, state.size, state.steps, notes);
    sentence = fmt::format(
        "{} step{} from a state of zeros: the input is one observation of {} after another, and "
        "the output is the last step's",
        state.steps, state.steps == 1 ? "" : "s", observed);
    model.input_lower = model.input_lower.replicate(state.steps, 1).eval();
    model.input_upper = model.input_upper.replicate(state.steps, 1).eval();
    model.input_names.clear();
  }
  state.choice = options.state;
  model.assumptions = std::move(notes.assumptions);
  model.assumptions.insert(model.assumptions.begin(), std::move(sentence));
  split_head(model);
}

}  // namespace kinkbound::io::rewrite
