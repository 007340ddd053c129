#include <catch2/catch_test_macros.hpp>

#include "lib/io/wire.h"
#include "tests/io/agreement.h"
#include "tests/io/random_model.h"

namespace onnx_fix::testing {

TEST_CASE("every sound tensor is set aside and comes back, wherever it is") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const RandomModel model = random_model(random);
    const Agreement agreement = compare_with_protobuf(model.bytes, 1);
    REQUIRE(agreement.difference.empty());
    REQUIRE(agreement.placeholders == model.tensors);
  }
}

TEST_CASE("the walk agrees with protobuf on fields in any order, repeated or unknown") {
  std::size_t placeholders = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    const std::string bytes = scrambled(random_model(random).bytes, random);
    const Agreement agreement = compare_with_protobuf(bytes, seed % 4 == 0 ? 24 : 1);
    CAPTURE(seed, agreement.difference);
    REQUIRE(agreement.parsed);
    REQUIRE(agreement.difference.empty());
    placeholders += agreement.placeholders;
    REQUIRE(compare_with_protobuf(as_protobuf_writes_it(bytes), 1).difference.empty());
  }
  CHECK(placeholders > 500);
}

TEST_CASE("the walk agrees with protobuf on which damaged files parse") {
  int refused = 0;
  int parsed = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    std::string bytes = scrambled(random_model(random).bytes, random);
    const std::size_t at = random() % bytes.size();
    if (seed % 5 == 0) {
      bytes.resize(at);
    } else {
      bytes[at] = static_cast<char>(random());
    }
    const Agreement agreement = compare_with_protobuf(bytes, 1);
    CAPTURE(seed, agreement.difference);
    REQUIRE(agreement.difference.empty());
    ++(agreement.parsed ? parsed : refused);
  }
  CHECK(parsed > 100);
  CHECK(refused > 100);
}

TEST_CASE("counting varints refuses one of eleven bytes at any alignment") {
  for (std::size_t before = 0; before < 17; ++before) {
    const auto count = [&](std::size_t length) {
      const std::string bytes = std::string(before, 1) + std::string(length - 1, '\x80') + "\1\1";
      io::Source source(bytes);
      return io::count_varints(source, {0, bytes.size()});
    };
    CHECK(count(10) == before + 2);
    CHECK_THROWS_AS(count(11), io::Malformed);
  }
}

}  // namespace onnx_fix::testing
