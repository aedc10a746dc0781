#include "lower/rewrite/entries.hpp"

#include <algorithm>
#include <cmath>

#include "lower/rewrite/fusion.hpp"

namespace kinkbound::io::rewrite {
namespace {

bool nearly_equal(double a, double b) { return std::abs(a - b) <= 0x1p-50 * std::abs(a); }

std::optional<double> plain_ratio(const Sum& multiple, const Sum& base) {
  if (base.terms.empty() || multiple.terms.size() != base.terms.size()) {
    return std::nullopt;
  }
  const double factor = multiple.terms[0].factor / base.terms[0].factor;
  const auto agree = [&](const Multiple& one, const Multiple& other) {
    return one.entry == other.entry && nearly_equal(one.factor, factor * other.factor);
  };
  return std::isnormal(factor) && nearly_equal(multiple.constant, factor * base.constant) &&
                 std::ranges::equal(multiple.terms, base.terms, agree)
             ? std::optional(factor)
             : std::nullopt;
}

}  // namespace

Sum scaled(Sum sum, double factor) {
  for (Multiple& term : sum.terms) {
    term.factor *= factor;
  }
  sum.constant *= factor;
  return sum;
}

Sum operator+(Sum left, const Sum& right) {
  left.terms.insert(left.terms.end(), right.terms.begin(), right.terms.end());
  left.constant += right.constant;
  return left;
}

std::optional<Sum> Entries::definition(Entry entry) {
  const GraphNode& node = nodes_[entry.node];
  const auto has_light_step = [](const GraphTerm& term) { return is_light(term.step); };
  if (entry.activated || !has_work_left() || !std::ranges::all_of(node.terms, has_light_step)) {
    return std::nullopt;
  }
  Sum sum{{}, node.bias[entry.place]};
  for (const GraphTerm& term : node.terms) {
    const bool activated = term.source == 0 || nodes_[term.source].has_units();
    term.step.for_each_in_row(entry.place, [&](Index column, double value) {
      if (value != 0) {
        sum.terms.push_back({{term.source, activated, column}, value});
      }
    });
  }
  work_left_ -= std::ssize(sum.terms) + std::ssize(node.terms);
  return sum;
}

Sum Entries::traced(Entry entry) {
  Multiple found{entry};
  while (const std::optional<Sum> sum = definition(found.entry)) {
    if (sum->terms.empty()) {
      return {{}, found.factor * sum->constant};
    }
    if (sum->terms.size() > 1 || sum->constant != 0) {
      break;
    }
    found = {sum->terms[0].entry, found.factor * sum->terms[0].factor};
  }
  return {{found}};
}

Sum Entries::expanded(const Sum& sum) {
  Sum result{{}, sum.constant};
  // The latest entry comes first, so each is expanded once.
  std::map<Entry, double, std::greater<>> pending;
  const auto add = [&](const Sum& part, double factor) {
    for (const Multiple& term : part.terms) {
      pending[term.entry] += factor * term.factor;
    }
  };
  add(sum, 1);
  while (!pending.empty()) {
    const auto [entry, factor] = *pending.begin();
    pending.erase(pending.begin());
    if (const std::optional<Sum> part = factor == 0 ? Sum() : definition(entry)) {
      add(*part, factor);
      result.constant += factor * part->constant;
    } else {
      result.terms.push_back({entry, factor});
    }
  }
  return result;
}

double Entries::shift(Entry entry) {
  Sum sum = expanded(entry);
  for (const auto& [term, factor] : sum.terms) {
    sum.constant += term.activated ? 0 : factor * nodes_[term.node].bias[term.place];
  }
  return sum.constant;
}

std::optional<double> Entries::ratio(const Sum& multiple, const Sum& base) {
  const std::optional<double> plain = plain_ratio(multiple, base);
  return plain ? plain : plain_ratio(expanded(multiple), expanded(base));
}

const Activation* Entries::activation(Entry entry) const {
  const GraphNode& node = nodes_[entry.node];
  return entry.activated && node.has_units() && node.coupling() == nullptr
             ? &node.activation(entry.place)
             : nullptr;
}

bool Entries::is(Entry entry, Activation::Kind kind) const {
  return activation(entry) != nullptr && activation(entry)->kind() == kind;
}

std::vector<std::pair<Entry, Entry>> Entries::products(Entry entry) const {
  std::vector<std::pair<Entry, Entry>> pairs;
  if (const auto* all = rule<Products>(entry)) {
    for (auto term =
             std::ranges::lower_bound(all->terms, entry.place, {}, &GraphBuilder::Product::output);
         term != all->terms.end() && term->output == entry.place; ++term) {
      pairs.push_back({{entry.node, false, term->left}, {entry.node, false, term->right}});
    }
  }
  return pairs;
}

}  // namespace kinkbound::io::rewrite
