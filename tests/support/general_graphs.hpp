// Random graphs with products, normalisation, softmax and elementary functions.
#pragma once

#include "base/random.hpp"
#include "model/graph.hpp"

namespace kinkbound::support {

enum class Block : std::uint8_t {
  gate,
  matrix_product,
  normalisation,
  direction,
  length,
  softmax,
  log_softmax,
  lstm,
  wave,
  power,
  ratio,
  relu,
};
constexpr int kBlocks = 12;

class GeneralGraphMaker {
 public:
  using Value = GraphBuilder::Value;

  GeneralGraphMaker(Random& random, Index inputs) : random_(random), builder_(inputs) {}

  Value layer(Value x, Index size) {
    Matrix weight(size, builder_.size(x));
    Vector bias(size);
    random_.fill_normal(weight);
    random_.fill_normal(bias);
    return builder_.dense(x, weight / std::sqrt(static_cast<double>(weight.cols())), bias);
  }

  Value block(Value x, Block kind) {
    const Index group = 1 + random_.below(4);
    const Index size = group * (1 + random_.below(2));
    const Value u = layer(x, size);
    switch (kind) {
      case Block::gate:
        return builder_.multiply(u, unit(layer(x, size), random_.below(2) == 0 ? "silu" : "tanh"));
      case Block::matrix_product:
        return matrix_product(layer(x, 6), random_.below(2) == 0 ? u : layer(x, 6));
      case Block::normalisation:
        return builder_.normalise(u, group, random_.below(2) == 0 ? 1e-4 : 0.3);
      case Block::direction:
        return builder_.direction(u, group, random_.below(2) == 0 ? 1e-3 : 1);
      case Block::length:
        return builder_.length(u, group);
      case Block::softmax:
        return builder_.softmax(u, group);
      case Block::log_softmax:
        return builder_.log_softmax(u, group);
      case Block::lstm:
        return builder_.lstm_output(layer(x, 4 * size), u);
      case Block::wave:
        return unit(u, random_.below(2) == 0 ? "sin" : "cos");
      case Block::power:
        return unit(u, random_.below(2) == 0 ? "square" : "exp");
      case Block::ratio:
        return unit(positive(u),
                    std::array{"sqrt", "rsqrt", "reciprocal", "log"}[random_.below(4)]);
      case Block::relu:
        return unit(u, "relu");
    }
    return u;
  }

  Graph finish(Value x, Index outputs) { return builder_.finish(layer(x, outputs)); }

 private:
  Value unit(Value x, const char* name) { return builder_.activate(x, {Activation::named(name)}); }

  Value positive(Value x) {
    const Index size = builder_.size(x);
    return builder_.dense(unit(x, "sigmoid"), Matrix::Identity(size, size),
                          Vector::Constant(size, 0.2));
  }

  /// Every entry of one factor is taken with every one of the other, so some are read many times.
  Value matrix_product(Value left, Value right) {
    std::vector<GraphBuilder::Product> products;
    for (Index i = 0; i < builder_.size(left); ++i) {
      for (Index j = 0; j < builder_.size(right); ++j) {
        products.push_back({random_.below(4), i, j});
      }
    }
    return builder_.sum_products(left, right, 4, products);
  }

  Random& random_;
  GraphBuilder builder_;
};

/// One block of this kind, among up to two others.
inline Graph random_general_graph(Random& random, Block kind, Index inputs) {
  GeneralGraphMaker maker(random, inputs);
  GraphBuilder::Value x = GraphBuilder::input();
  const auto maybe_another = [&] {
    x = random.below(2) == 0 ? maker.block(x, static_cast<Block>(random.below(kBlocks))) : x;
  };
  maybe_another();
  x = maker.block(x, kind == Block::relu ? Block::wave : kind);
  maybe_another();
  return maker.finish(x, 1 + random.below(3));
}

}  // namespace kinkbound::support
