#include "lower/rewrite/spellings.hpp"

#include <algorithm>
#include <cmath>

#include "lower/rewrite/pieces.hpp"
#include "lower/rewrite/simplify.hpp"

namespace kinkbound::io::rewrite {
namespace {

using UnitKind = Activation::Kind;

/// A piece whose value k is member k over a divisor that all share, times `1 / gain`.
struct Quotients {
  Piece piece;
  /// What each member looks like as a dividend.
  std::vector<Sum> dividends;
  double gain = 1;
};

/// weight * (|members|^2 + epsilon), or if `clamped`, weight * max(|members|^2, epsilon).
struct Squares {
  std::vector<Sum> members;
  double weight = 1;
  double epsilon = 0;
  bool clamped = false;
};

/// For one node, whose values are replaced only if all of them are recognised.
class Speller {
 public:
  Speller(Entries& entries, std::optional<Index> first_state)
      : entries_(entries), first_state_(first_state) {}

  std::optional<Replacement> of_units(Index node, Index size) {
    for (Index place = 0; place < size; ++place) {
      std::optional<Sum> value = spelt({node, true, place});
      if (!value) {
        return std::nullopt;
      }
      result_.values.push_back(std::move(*value));
    }
    return std::move(result_);
  }

  std::optional<Replacement> of_softmax(Index node, Index size, Index group, Notes& notes) {
    result_.values.resize(size);
    bool masks = false;
    for (Index first = 0; first < size; first += group) {
      Piece piece{Piece::Kind::softmax, {}};
      for (Index place = first; place < first + group; ++place) {
        const Entry entry{node, false, place};
        if (const double shift = entries_.shift(entry); shift <= kMaskLevel) {
          masks = true;
          if (shift > kMasked / 2) {
            notes.assume("a mask of -1e30 or less before a softmax is taken as -infinity");
          }
        } else {
          result_.values[place] = next_value(std::ssize(piece.members), 1);
          piece.members.push_back({{{entry}}});
        }
      }
      if (piece.members.empty()) {
        return std::nullopt;
      }
      if (piece.members.size() > 1) {
        result_.pieces.push_back(std::move(piece));
      } else {
        result_.values[piece.members[0].terms[0].entry.place] = {{}, 1};
      }
    }
    return masks ? std::optional(std::move(result_)) : std::nullopt;
  }

 private:
  /// Of the piece that is added next.
  [[nodiscard]] Sum next_value(Index place, double factor) const {
    return {{{{piece_node(result_.pieces.size()), true, place}, factor}}};
  }

  /// A value that is broadcast before its last step gives the same piece again and again.
  size_t number_of(Piece piece) {
    if (result_.pieces.empty() || result_.pieces.back() != piece) {
      result_.pieces.push_back(std::move(piece));
    }
    return result_.pieces.size() - 1;
  }

  Sum added(Piece piece, double factor) {
    return {{{{piece_node(number_of(std::move(piece))), true, 0}, factor}}};
  }

  Sum argument(Entry unit) { return entries_.traced(argument_of(unit)); }

  /// The one term of the sum, if it is a unit of this kind.
  std::optional<Multiple> unit_in(const Sum& sum, UnitKind kind) {
    return sum.terms.size() == 1 && sum.constant == 0 && entries_.is(sum.terms[0].entry, kind)
               ? std::optional(sum.terms[0])
               : std::nullopt;
  }

  /// If the sum is a positive multiple of max(x, least) for some least >= 0: that unit, and least.
  std::optional<std::pair<Multiple, double>> clamp_in(const Sum& sum) {
    const std::optional<Multiple> unit = unit_in(sum, UnitKind::piecewise_linear);
    if (!unit || unit->factor <= 0) {
      return std::nullopt;
    }
    const Activation& clamp = *entries_.activation(unit->entry);
    const bool fits = clamp.slopes() == std::vector<double>{0, 1} && clamp.breakpoints()[0] >= 0 &&
                      clamp.parameter() == clamp.breakpoints()[0];
    return fits ? std::optional(std::pair(*unit, clamp.parameter())) : std::nullopt;
  }

  std::optional<Squares> plain_squares(const Sum& sum) {
    Squares found;
    std::optional<Multiple> mean;
    // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile views
    for (auto term = sum.terms.rbegin(); term != sum.terms.rend(); ++term) {
      if (!entries_.is(term->entry, UnitKind::square) || (term->factor < 0 && mean)) {
        return std::nullopt;
      }
      if (term->factor < 0) {
        mean = *term;
        continue;
      }
      found.weight = found.members.empty() ? term->factor : found.weight;
      found.members.push_back(
          scaled(argument(term->entry), std::sqrt(term->factor / found.weight)));
    }
    found.epsilon = sum.constant / found.weight;
    if (found.members.empty() || sum.constant < 0) {
      return std::nullopt;
    }
    return mean ? about_mean(std::move(found), *mean) : found;
  }

  /// sum(x^2) - n mean(x)^2 = sum((x - mean(x))^2).
  std::optional<Squares> about_mean(Squares squares, Multiple mean_square) {
    const auto count = static_cast<double>(squares.members.size());
    Sum total;
    for (const Sum& member : squares.members) {
      total = std::move(total) + member;
    }
    const Sum spelt_mean = argument(mean_square.entry);
    const std::optional<double> share = entries_.ratio(spelt_mean, total);
    if (!share ||
        std::abs(mean_square.factor * *share * *share * count / squares.weight + 1) > 0x1p-48) {
      return std::nullopt;
    }
    for (Sum& member : squares.members) {
      member = std::move(member) + scaled(spelt_mean, -1 / (*share * count));
    }
    return squares;
  }

  /// The argument of a root.
  std::optional<Squares> squares_under(Entry root) {
    const Sum sum = entries_.expanded(argument_of(root));
    const auto clamp = clamp_in({sum.terms});
    if (!clamp) {
      return plain_squares(sum);
    }
    const auto [unit, least] = *clamp;
    std::optional<Squares> inner = plain_squares(entries_.expanded(argument_of(unit.entry)));
    if (!inner || sum.constant < 0 || (least > 0 && (sum.constant > 0 || inner->epsilon > 0))) {
      return std::nullopt;
    }
    inner->clamped = least > 0;
    inner->epsilon += (least + sum.constant / unit.factor) / inner->weight;
    inner->weight *= unit.factor;
    return inner;
  }

  /// The square of a sum that is a positive multiple of a root or a length.
  std::optional<Squares> square_of_length(const Sum& sum) {
    if (sum.terms.size() != 1 || sum.constant != 0 || sum.terms[0].factor <= 0) {
      return std::nullopt;
    }
    const auto [entry, factor] = sum.terms[0];
    std::optional<Squares> squares;
    if (entries_.is(entry, UnitKind::sqrt)) {
      squares = squares_under(entry);
    } else if (const auto* length = entries_.rule<Length>(entry)) {
      squares.emplace();
      for (Index k = 0; k < length->group; ++k) {
        Sum member = entries_.traced({entry.node, false, entry.place * length->group + k});
        if (member.terms.empty()) {
          squares->epsilon += member.constant * member.constant;
        } else {
          squares->members.push_back(std::move(member));
        }
      }
    }
    if (squares) {
      squares->weight *= factor * factor;
    }
    return squares;
  }

  /// The square of what a reciprocal or an inverse root divides by.
  std::optional<Squares> squares_in_divisor(Entry inverse) {
    if (entries_.is(inverse, UnitKind::rsqrt)) {
      return squares_under(inverse);
    }
    const Sum divisor = argument(inverse);
    const auto clamp = clamp_in(divisor);
    if (!clamp) {
      return square_of_length(divisor);
    }
    const auto [unit, least] = *clamp;
    std::optional<Squares> inner = square_of_length(argument(unit.entry));
    if (!inner || inner->epsilon > 0) {
      return std::nullopt;
    }
    inner->clamped = true;
    inner->epsilon = least * least / inner->weight;
    inner->weight *= unit.factor * unit.factor;
    return inner;
  }

  /// The unit's argument as a sum of exponentials, with a member of 0 for its constant.
  std::optional<Quotients> exponentials_in(Entry unit, Piece::Kind kind) {
    const Sum sum = entries_.expanded(argument_of(unit));
    if (sum.terms.empty() || sum.constant < 0) {
      return std::nullopt;
    }
    Quotients found{{kind, {}}, {}, sum.terms.back().factor};
    // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile views
    for (auto term = sum.terms.rbegin(); term != sum.terms.rend(); ++term) {
      if (!entries_.is(term->entry, UnitKind::exp) || term->factor <= 0) {
        return std::nullopt;
      }
      const double weight = term->factor / found.gain;
      found.piece.members.push_back(argument(term->entry) + Sum{{}, std::log(weight)});
      found.dividends.push_back({{{term->entry, weight}}});
    }
    if (sum.constant > 0) {
      found.piece.members.push_back({{}, std::log(sum.constant / found.gain)});
    }
    return found;
  }

  /// Code takes the largest value from each to keep exp from overflowing. No common shift changes a
  /// softmax, and the median of three members holds the whole of this one.
  void drop_common_shift(std::vector<Sum>& members) {
    std::map<Entry, std::array<double, 3>> factors;
    for (size_t k = 0; k < std::min<size_t>(members.size(), 3); ++k) {
      for (const Multiple& term : entries_.expanded(members[k]).terms) {
        factors[term.entry].at(k) = term.factor;
      }
    }
    Sum shift;
    for (auto& [entry, three] : factors) {
      std::ranges::sort(three);
      if (three[1] != 0) {
        shift.terms.push_back({entry, -three[1]});
      }
    }
    const auto compares = [&](const Multiple& term) {
      return entries_.is(term.entry, UnitKind::piecewise_linear);
    };
    if (std::ranges::any_of(shift.terms, compares)) {
      for (Sum& member : members) {
        member = entries_.expanded(member + shift);
      }
    }
  }

  std::optional<Quotients> quotients_by(Entry inverse) {
    if (std::optional<Squares> squares = squares_in_divisor(inverse)) {
      const Piece piece{squares->clamped ? Piece::Kind::direction : Piece::Kind::normalisation,
                        squares->members,
                        squares->clamped ? std::sqrt(squares->epsilon) : squares->epsilon};
      return Quotients{piece, std::move(squares->members), std::sqrt(squares->weight)};
    }
    std::optional<Quotients> shares = entries_.is(inverse, UnitKind::reciprocal)
                                          ? exponentials_in(inverse, Piece::Kind::softmax)
                                          : std::nullopt;
    if (shares) {
      drop_common_shift(shares->piece.members);
    }
    return shares;
  }

  std::optional<Sum> as_quotient(const Sum& dividend, Multiple inverse) {
    const Sum below = argument(inverse.entry);
    if (below.terms.empty()) {
      return std::nullopt;
    }
    const std::pair key(entries_.activation(inverse.entry)->kind(), below.terms[0]);
    auto known = divisors_.find(key);
    if (known == divisors_.end()) {
      std::optional<Quotients> found = quotients_by(inverse.entry);
      if (!found) {
        return std::nullopt;
      }
      const size_t number = number_of(std::move(found->piece));
      known =
          divisors_.emplace(key, Divisor{std::move(found->dividends), found->gain, number}).first;
    }
    // The dividends mostly come in the order of the members.
    Divisor& divisor = known->second;
    const std::vector<Sum>& dividends = divisor.dividends;
    for (size_t tried = 0; tried < dividends.size() && entries_.has_work_left(); ++tried) {
      const size_t place = divisor.next++ % dividends.size();
      if (const std::optional<double> ratio = entries_.ratio(dividend, dividends[place])) {
        return Sum{{{{piece_node(divisor.piece), true, static_cast<Index>(place)},
                     *ratio * inverse.factor / divisor.gain}}};
      }
    }
    return std::nullopt;
  }

  /// The two factors of an entry that is one product, with the sigmoid first.
  std::optional<std::pair<Entry, Entry>> gated(Multiple value) {
    const auto pairs = entries_.products(value.entry);
    if (pairs.size() != 1 || value.factor != 1) {
      return std::nullopt;
    }
    const Sum left = entries_.traced(pairs[0].first);
    const Sum right = entries_.traced(pairs[0].second);
    const auto is_bare = [](const Sum& x) { return x.terms.size() == 1 && x.terms[0].factor == 1; };
    if (!is_bare(left) || !is_bare(right)) {
      return std::nullopt;
    }
    std::pair factors(left.terms[0].entry, right.terms[0].entry);
    if (entries_.is(factors.second, UnitKind::sigmoid)) {
      std::swap(factors.first, factors.second);
    }
    return entries_.is(factors.first, UnitKind::sigmoid) ? std::optional(factors) : std::nullopt;
  }

  std::optional<Sum> as_lstm_output(Entry value) {
    const auto output = first_state_ ? gated({value}) : std::nullopt;
    if (!output || !entries_.is(output->second, UnitKind::tanh)) {
      return std::nullopt;
    }
    const Sum cell = entries_.expanded(argument_of(output->second));
    if (cell.terms.size() != 2 || cell.constant != 0) {
      return std::nullopt;
    }
    auto kept = gated(cell.terms[0]);
    auto fresh = gated(cell.terms[1]);
    if (fresh && fresh->second.node == 0) {
      std::swap(kept, fresh);
    }
    if (!kept || !fresh || kept->second.node != 0 || kept->second.place < first_state_ ||
        !entries_.is(fresh->second, UnitKind::tanh)) {
      return std::nullopt;
    }
    return added({Piece::Kind::lstm_output,
                  {argument(fresh->first), argument(kept->first), argument(fresh->second),
                   argument(output->first), Sum{{{kept->second}}}}},
                 1);
  }

  /// Tries `other` as the gate or the inverse.
  std::optional<Sum> as_product_with(const Sum& x, const Sum& other) {
    if (const auto gate = unit_in(other, UnitKind::sigmoid)) {
      const Sum inner = argument(gate->entry);
      const std::optional<double> ratio = entries_.ratio(x, inner);
      return ratio ? std::optional(added({Piece::Kind::silu, {inner}}, *ratio * gate->factor))
                   : std::nullopt;
    }
    const auto inverse = unit_in(other, UnitKind::reciprocal);
    const auto root = unit_in(other, UnitKind::rsqrt);
    return inverse || root ? as_quotient(x, other.terms[0]) : std::nullopt;
  }

  std::optional<Sum> as_products(Entry value) {
    const auto pairs = entries_.products(value);
    Sum total;
    for (const auto& pair : pairs) {
      const Sum left = entries_.traced(pair.first);
      const Sum right = entries_.traced(pair.second);
      std::optional<Sum> term;
      if (left.terms.empty() || right.terms.empty()) {
        term = left.terms.empty() ? scaled(right, left.constant) : scaled(left, right.constant);
      } else if (const std::optional<double> ratio = entries_.ratio(left, right)) {
        term = added({Piece::Kind::square, {right}}, *ratio);
      } else if (pairs.size() == 1) {
        term = as_product_with(left, right);
        term = term ? term : as_product_with(right, left);
        term = term ? term : as_lstm_output(value);
      }
      if (!term) {
        return std::nullopt;
      }
      total = std::move(total) + *term;
    }
    return total;
  }

  std::optional<Sum> spelt(Entry value) {
    if (entries_.rule<Products>(value) != nullptr) {
      return as_products(value);
    }
    if (entries_.is(value, UnitKind::square)) {
      const auto unit = unit_in(argument(value), UnitKind::piecewise_linear);
      if (unit && *entries_.activation(unit->entry) == Activation::named("abs")) {
        return added({Piece::Kind::square, {argument(unit->entry)}}, unit->factor * unit->factor);
      }
    } else if (entries_.is(value, UnitKind::sqrt)) {
      if (std::optional<Squares> squares = squares_under(value); squares && !squares->clamped) {
        if (squares->epsilon > 0) {
          squares->members.push_back({{}, std::sqrt(squares->epsilon)});
        }
        return added({Piece::Kind::length, squares->members}, std::sqrt(squares->weight));
      }
    } else if (entries_.is(value, UnitKind::log)) {
      if (const auto sum = exponentials_in(value, Piece::Kind::log_sum_exp)) {
        return added(sum->piece, 1) + Sum{{}, std::log(sum->gain)};
      }
    } else if (entries_.is(value, UnitKind::reciprocal)) {
      const auto sum = exponentials_in(value, Piece::Kind::softmax);
      if (sum && sum->dividends.size() == 1 && sum->piece.members.size() == 2) {
        const std::vector<Sum>& members = sum->piece.members;
        return added({Piece::Kind::sigmoid, {members[1] + scaled(members[0], -1)}},
                     1 / (sum->gain * std::exp(members[1].constant)));
      }
    }
    return std::nullopt;
  }

  struct Divisor {
    std::vector<Sum> dividends;
    double gain;
    size_t piece;
    size_t next = 0;
  };

  Entries& entries_;
  std::optional<Index> first_state_;
  std::map<std::pair<UnitKind, Multiple>, Divisor> divisors_;
  Replacement result_;
};

}  // namespace

bool has_masks(const std::vector<GraphNode>& nodes) {
  return std::ranges::any_of(
      nodes, [](const GraphNode& node) { return node.bias.minCoeff() <= kMaskLevel; });
}

std::optional<Graph> respelt(const Graph& graph, Notes& notes, std::optional<Index> first_state) {
  const std::vector<GraphNode>& nodes = graph.nodes();
  const bool may_mask = has_masks(nodes);
  Entries entries(nodes);
  std::map<Index, Replacement> replacements;
  for (Index index = 1; index < std::ssize(nodes); ++index) {
    Speller speller(entries, first_state);
    const auto* softmax = entries.rule<Softmax>({index, true, 0});
    std::optional<Replacement> found =
        softmax != nullptr && may_mask
            ? speller.of_softmax(index, nodes[index].size(), softmax->group, notes)
            : speller.of_units(index, nodes[index].size());
    if (found) {
      replacements.emplace(index, std::move(*found));
    }
  }
  if (replacements.empty()) {
    return std::nullopt;
  }
  notes.assume("the constants of functions that are spelt in several steps are rounded to float64");
  return with_replacements(nodes, replacements);
}

}  // namespace kinkbound::io::rewrite
