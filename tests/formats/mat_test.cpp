#include <zlib.h>
#include <cmath>

#include "formats/read_model.hpp"
#include "support.hpp"

namespace kinkbound {
namespace {

std::string mat_sample(const std::string& name) {
  return bytes_of(TEST_DATA "/mat/" + name + ".mat");
}

Model mat_model(const std::string& bytes, const char* first = nullptr, const char* second = "") {
  ReadOptions options;
  if (first != nullptr) {
    options.layers = {first, second};
  }
  return sample_from_bytes(bytes, options);
}

std::string mat_refusal(const std::string& bytes) {
  return refusal([&] { mat_model(bytes); });
}

// The weights and biases, row by row.
std::vector<double> mat_parameters(const Model& model) {
  std::vector<double> all;
  const auto add = [&](const auto& m) { all.insert(all.end(), m.data(), m.data() + m.size()); };
  add(model.network.hidden_weight);
  add(model.network.hidden_bias);
  add(model.network.output_weight);
  add(model.network.output_bias);
  return all;
}

// As in tests/data/mat/make.py and make.m.
std::vector<double> saved_mat_parameters() {
  return {1,  -2, 0, 4,   0, -6,    0, 8, 9, 300, 0,      -1, 1,
          -2, 3,  0, 0.5, 0, -1.25, 2, 3, 4, 0,   -0.125, 7,  -8};
}

/// Writes level 5 elements by the specification, for what SciPy and Octave never write.
struct MatWriter {
  bool big_endian = false;

  [[nodiscard]] std::string integers(const std::vector<int>& values, size_t size = 4) const {
    std::string bytes;
    for (const int value : values) {
      std::string one(reinterpret_cast<const char*>(&value), size);
      bytes += big_endian ? std::string(one.rbegin(), one.rend()) : one;
    }
    return bytes;
  }
  [[nodiscard]] std::string element(int type, const std::string& data) const {
    const int size = static_cast<int>(data.size());
    const std::string tag =
        size > 0 && size <= 4 ? integers({size * 65536 + type}) : integers({type, size});
    return tag + data + std::string((8 - (tag.size() + size) % 8) % 8, '\0');
  }
  [[nodiscard]] std::string array(int kind, const std::vector<int>& shape, const std::string& name,
                                  const std::string& contents) const {
    return element(14, element(6, integers({kind, 0})) + element(5, integers(shape)) +
                           element(1, name) + contents);
  }
  [[nodiscard]] std::string compressed(const std::string& data) const {
    std::vector<Bytef> packed(compressBound(data.size()));
    uLongf size = packed.size();
    compress(packed.data(), &size, reinterpret_cast<const Bytef*>(data.data()), data.size());
    return integers({15, static_cast<int>(size)}) +
           std::string(packed.data(), packed.data() + size);
  }
  [[nodiscard]] std::string file(const std::string& elements) const {
    return "MATLAB 5.0" + std::string(114, ' ') + integers({0x100, 0x4d49}, 2) + elements;
  }
};

TEST(MatFiles, EveryWriterAndLayoutGivesTheSavedNumbers) {
  for (const char* name :
       {"octave_v4", "octave_v6", "octave_v7", "octave_struct_array", "scipy_level4",
        "scipy_sparse", "scipy_state_dict", "scipy_nnv_struct"}) {
    const Model model = mat_model(mat_sample(name));
    EXPECT_EQ(model.network.inputs(), 3) << name;
    EXPECT_EQ(mat_parameters(model), saved_mat_parameters()) << name;
  }
  EXPECT_THAT(mat_model(mat_sample("octave_v7")).assumptions,
              testing::ElementsAre("the variable 'act_fcns' names the activation"));
}

TEST(MatFiles, StacksAreSplitAlongTheAxisOfTheirWriter) {
  const std::vector<double> expected{0, 1,  2,  3,  4,  5,  6,  7,  8,  0, 1, 2,
                                     9, 10, 11, 12, 13, 14, 15, 16, 17, 3, 4, 5};
  for (const char* name : {"scipy_stacked", "scipy_stacked_objects", "octave_stacked"}) {
    const Model model = mat_model(mat_sample(name));
    EXPECT_EQ(mat_parameters(model), expected) << name;
    EXPECT_THAT(model.assumptions, Contains(HasSubstr("axis of 'weights' counts the layers")));
  }
}

TEST(MatFiles, AssumptionsAreRecorded) {
  const Model bare = mat_model(mat_sample("scipy_lipsdp"), "1", "2");
  EXPECT_EQ(bare.network.hidden_bias.cwiseAbs().sum(), 0);
  EXPECT_THAT(bare.assumptions, Contains(HasSubstr("no bias")));
  const Model named = mat_model(mat_sample("scipy_nnv_struct"));
  EXPECT_EQ(named.network.activation(0).name(), "tanh");
  EXPECT_THAT(named.assumptions,
              AllOf(Contains(HasSubstr("sigmoid left out")), Contains(HasSubstr("'net.offset'"))));
}

TEST(MatFiles, WhatIsOpenIsRefusedUntilAnOptionSettlesIt) {
  const auto expect = [](const char* name, const char* cause, const char* first,
                         const char* second) {
    EXPECT_THAT(mat_refusal(mat_sample(name)), HasSubstr(cause));
    EXPECT_EQ(mat_parameters(mat_model(mat_sample(name), first, second)), saved_mat_parameters());
  };
  EXPECT_THAT(mat_refusal(mat_sample("scipy_lipsdp")), HasSubstr("give `layers` 1,2 to confirm"));
  expect("scipy_deep", "3 hidden layers", "2", "3");
  expect("scipy_two_networks", "2 networks", "c.W{1}", "c.W{2}");
  expect("scipy_plain_scaled", "'gain'", "W1", "W2");
  EXPECT_THAT(refusal([] { mat_model(mat_sample("scipy_deep"), "1", "3"); }),
              HasSubstr("neighbouring"));
  EXPECT_THAT(mat_refusal(mat_sample("scipy_unknown_activation")), HasSubstr("'leakyrelu'"));
  ReadOptions leaky;
  leaky.activation = Activation::leaky_relu(0.3);
  EXPECT_EQ(
      io::model_from_bytes(mat_sample("scipy_unknown_activation"), "", leaky).network.activation(0),
      leaky.activation);
}

TEST(MatFiles, OnlyKnownNamesGiveTheActivation) {
  const auto read = [](const char* name, const ReadOptions& options = {}) {
    return io::graph_from_bytes(mat_sample(name), "", options);
  };
  const auto output = [](const GraphModel& model) {
    return evaluate(model.graph, Matrix{{-2}})(0);
  };
  EXPECT_THAT(refusal([&] { read("scipy_output_activation"); }), HasSubstr("`activation`"));
  EXPECT_DOUBLE_EQ(output(read("scipy_output_activation", {Activation(), {}})),
                   1 / (1 + std::exp(-2.0)));
  EXPECT_THAT(refusal([&] { read("scipy_odd_activation"); }), HasSubstr("'activation_count'"));
  EXPECT_DOUBLE_EQ(output(read("scipy_deep_named")), std::tanh(3 * std::tanh(2.0)));
  ReadOptions dropped;
  dropped.head = "drop";
  EXPECT_DOUBLE_EQ(output(read("scipy_deep_named", dropped)), 3 * std::tanh(2.0));
  EXPECT_THAT(refusal([&] { read("scipy_deep"); }), HasSubstr("`activation`"));
}

TEST(MatFiles, DoublesStoredInSmallTypesAreReadInBothByteOrders) {
  for (const MatWriter w : {MatWriter{false}, MatWriter{true}}) {
    const std::string weights =
        w.array(1, {1, 2}, "W",
                w.array(6, {2, 2}, "", w.element(3, w.integers({1, -300, 2, 4}, 2))) +
                    w.array(6, {1, 2}, "", w.element(2, w.integers({200, 5}, 1))));
    const std::string biases =
        w.array(1, {2, 1}, "b",
                w.array(6, {2, 1}, "", w.element(1, w.integers({-1, 6}, 1))) + w.element(14, ""));
    const std::string object =
        w.element(14, w.element(6, w.integers({17, 0})) + w.element(1, "note"));
    const std::string file = w.file(w.compressed(weights).append(object).append(biases));
    EXPECT_EQ(mat_parameters(mat_model(file)),
              (std::vector<double>{1, 2, -300, 4, -1, 6, 200, 5, 0}));
  }
}

TEST(MatFiles, DamageAndLimitsAreNamed) {
  const MatWriter w;
  EXPECT_THAT(mat_refusal("MATLAB 7.3 MAT-file"), HasSubstr("truncated or damaged"));
  EXPECT_THAT(mat_refusal(w.file("").replace(124, 2, w.integers({0x200}, 2))),
              HasSubstr("the HDF5 file is truncated or damaged"));
  EXPECT_THAT(mat_refusal(mat_sample("scipy_complex")), HasSubstr("complex"));
  EXPECT_THAT(mat_refusal(w.file("")), HasSubstr("no network"));
  EXPECT_THAT(mat_refusal(w.file(w.compressed(w.integers({14, 1 << 30})))), HasSubstr("limit"));
  EXPECT_THAT(mat_refusal(w.file(w.array(6, {2, 2}, "W1", w.element(2, "abc")))),
              HasSubstr("shape"));
  std::string nested = w.element(14, "");
  for (int depth = 0; depth < 17; ++depth) {
    nested = w.array(1, {1, 1}, "", nested);
  }
  EXPECT_THAT(mat_refusal(w.file(nested)), HasSubstr("limit of 16"));
  std::string changed = mat_sample("octave_v7");
  ++changed.back();
  EXPECT_THAT(mat_refusal(changed), HasSubstr("damaged"));
  const std::string whole = mat_sample("scipy_lipsdp");
  for (size_t size = 129; size < whole.size(); ++size) {
    EXPECT_THAT(mat_refusal(whole.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

}  // namespace
}  // namespace kinkbound
