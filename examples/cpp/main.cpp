#include <iostream>
#include <kinkbound/certify.hpp>
#include <kinkbound/error.hpp>
#include <kinkbound/io.hpp>

int main(int argc, char** argv) try {
  const auto model = kinkbound::read_graph(argc > 1 ? argv[1] : "model.onnx");
  const auto bracket = kinkbound::certify(model.graph).bracket;
  std::cout.precision(17);
  std::cout << bracket.lower() << " <= L <= " << bracket.upper() << '\n';
} catch (const kinkbound::InputError& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
