#include "tactus/images/transforms.h"

#include <set>

#include "support/images.h"
#include "tactus/images/augmentation.h"
#include "tactus/images/decoding.h"

namespace tactus::test {
namespace {

using images::Interpolation;
using images::Preprocessing;

at::Tensor photo() { return images::read(image_fixture("photo.png")); }

// Red is each pixel's row, and green its column.
at::Tensor coordinates(std::int64_t height, std::int64_t width) {
  const at::Tensor rows = at::arange(height).view({-1, 1}).expand({height, width});
  const at::Tensor columns = at::arange(width).expand({height, width});
  return images::horizontal_flip(at::stack({rows, columns, rows}).to(at::kByte).flip(2));
}

Preprocessing processor_of(const std::string& text, std::string_view model_type = "vit") {
  return Preprocessing::from_json(nlohmann::json::parse(text), "the file", model_type);
}

}  // namespace

// ATen has fewer bits for its weights than Pillow.
TEST_CASE("resizing is Pillow's, to within a step of a byte in each direction") {
  for (const auto& [name, kind] : {std::pair("nearest", Interpolation::Nearest),
                                   {"bilinear", Interpolation::Bilinear},
                                   {"bicubic", Interpolation::Bicubic}}) {
    for (const auto& [size, expected] : under(expected_images(), std::format("resize/{}/", name))) {
      CAPTURE(name, size);
      const at::Tensor resized = images::resize(photo(), images::size_of(expected), kind);
      CHECK(furthest(resized, expected) <= 1);
      CHECK(resized.stride(0) == 1);
    }
  }
}

TEST_CASE("flips, crops and hues are torchvision's, however the image lies in memory") {
  const at::Tensor image = GENERATE(false, true) ? photo().contiguous() : photo();
  CHECK(furthest(images::horizontal_flip(image), expected_images().at("flip")) == 0);
  CHECK(furthest(images::crop(image, -3, 20, {12, 15}), expected_images().at("crop")) == 0);
  CHECK(images::crop(image, 100, -100, {2, 2}).sum().item<int>() == 0);
  for (const auto& [shift, expected] : under(expected_images(), "hue/")) {
    CHECK(furthest(images::adjust_hue(image, std::stod(shift)), expected) <= 1);
  }
  CHECK_THROWS_WITH(images::equalize(image.to(at::kFloat)), ContainsSubstring("image of bytes"));
}

TEST_CASE("RandAugment draws each of torchvision's operations, and no other") {
  const TensorMap expected = under(expected_images(), "rand_augment/");
  const at::Tensor image = photo();
  std::set<std::string> drawn;
  for (int draw = 0; draw < 250; ++draw) {
    const at::Tensor result = images::rand_augment(image, RandomKey(1)[draw], 1, 11);
    const auto distance = [&](const auto& each) { return furthest(result, each.second); };
    const auto match = std::ranges::min_element(expected, {}, distance);
    CAPTURE(draw, match->first);
    REQUIRE(distance(*match) <= 1);
    drawn.insert(match->first);
  }
  CHECK(drawn.size() == expected.size());
  CHECK(image.equal(photo()));
}

TEST_CASE("resized crops have on average the boxes of torchvision's") {
  const auto [height, width] = GENERATE(std::pair(120, 200), std::pair(20, 250));
  const at::Tensor image = coordinates(height, width);
  constexpr int kDraws = 1500;
  std::vector<double> boxes;
  for (int draw = 0; draw < kDraws; ++draw) {
    const at::Tensor part = images::random_resized_crop(
        image, {2, 2}, RandomKey(2)[draw], {0.08, 1}, {0.75, 4.0 / 3}, Interpolation::Nearest);
    // Those pixels are a quarter of the way in from each side.
    const auto pixels = part.accessor<std::uint8_t, 3>();
    const double rows = 2.0 * (pixels[0][1][1] - pixels[0][0][0]);
    const double columns = 2.0 * (pixels[1][1][1] - pixels[1][0][0]);
    boxes.insert(boxes.end(), {pixels[0][0][0] + 0.5 - (rows / 4),
                               pixels[1][0][0] + 0.5 - (columns / 4), rows, columns});
  }
  // Three standard errors, and the half of a pixel that the measuring loses.
  CHECK(furthest(at::tensor(boxes).view({-1, 4}).mean(0),
                 expected_images().at(std::format("boxes/{}", height))) < 3.5);
}

TEST_CASE("padded crops, flips and colour jitter cover their ranges") {
  const at::Tensor image = coordinates(9, 9);
  const at::Tensor grey = at::full({3, 2, 2}, 100, at::kByte);
  std::set<std::pair<int, int>> centres;
  std::set<int> greys;
  int flips = 0;
  for (int draw = 0; draw < 400; ++draw) {
    const RandomKey key = RandomKey(3)[draw];
    const at::Tensor shifted = images::random_padded_crop(image, 2, key);
    centres.emplace(shifted[0][4][4].item<int>(), shifted[1][4][4].item<int>());
    flips += images::random_flip(image, key).equal(image) ? 0 : 1;
    greys.insert(images::color_jitter(grey, {.brightness = 0.2}, key).max().item<int>());
  }
  CHECK(centres.size() == 25);
  CHECK(*centres.begin() == std::pair(2, 2));
  CHECK(std::abs(flips - 200) < 30);
  CHECK(std::pair(*greys.begin(), *greys.rbegin()) == std::pair(80, 119));
}

TEST_CASE("a preprocessor_config.json gives the pixels of transformers, and is written again") {
  const auto files = nlohmann::json::parse(contents_of(image_fixture("processors.json")));
  for (const auto& [name, config] : files.items()) {
    CAPTURE(name);
    const Preprocessing read = processor_of(config.dump());
    const at::Tensor pixels = images::preprocess(photo(), read);
    CHECK(furthest(pixels, expected_images().at("processors/" + name)) < 1e-5);
    CHECK(processor_of(read.to_json().dump(), "resnet") == read);
  }
  const Preprocessing resnet = processor_of(R"({"size": 224})", "resnet");
  CHECK(resnet.shortest_edge == 256);
  CHECK_FALSE(processor_of(R"({"size": 384})", "resnet").shortest_edge);
  for (std::int64_t side = 1; side < 500; ++side) {
    const Preprocessing other = resnet.with_size({side, side});
    REQUIRE(processor_of(other.to_json().dump()) == other);
  }
  // The whole strip would take 50 GB at that size.
  CHECK(images::fit(at::zeros({3, 1, 250'000}, at::kByte), resnet).size(2) == 224);
}

TEST_CASE("a setting of preprocessor_config.json that cannot be followed is refused by its key") {
  const auto [key, value] = GENERATE(
      table<std::string, std::string>({{"do_flip_channel_order", "true"},
                                       {"do_resize", "false"},
                                       {"do_normalize", "1"},
                                       {"resample", "1"},
                                       {"size", "-3"},
                                       {"size", R"({"shortest_edge": 8})"},
                                       {"size", R"({"height": 8, "longest_edge": 8})"},
                                       {"image_mean", "[1, 2]"},
                                       {"image_std", "[1, 0, 1]"},
                                       {"rescale_factor", R"("a")"},
                                       {"image_processor_type", R"("SiglipImageProcessor")"}}));
  CHECK_THAT(input_error_of([&] { processor_of(std::format(R"({{"{}": {}}})", key, value)); }),
             ContainsSubstring("the file") && ContainsSubstring(key));
}

}  // namespace tactus::test
