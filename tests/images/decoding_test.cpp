#include "tactus/images/decoding.h"

#include "support/images.h"

namespace tactus::test {
namespace {

std::string decoding_error(const std::string& bytes,
                           std::int64_t most = images::kDefaultMaxPixels) {
  return input_error_of([&] { images::decode(bytes, "the file", most); });
}

}  // namespace

TEST_CASE("every kind of JPEG and PNG has the pixels that Pillow gives it, upright") {
  const TensorMap expected = under(expected_images(), "formats/");
  REQUIRE(expected.size() == names_in(image_fixture("formats")).size());
  for (const auto& [name, pixels] : expected) {
    CAPTURE(name);
    CHECK(furthest(images::read(image_fixture("formats") / name), pixels) == 0);
  }
}

TEST_CASE("an image that is cut short anywhere is refused by name") {
  const std::string name = GENERATE("plain.jpg", "progressive.jpg", "extra_bytes.jpg", "alpha.png");
  const std::string whole = contents_of(image_fixture("formats") / name);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CAPTURE(name, size);
    REQUIRE(decoding_error(whole.substr(0, size)).starts_with("the file: "));
  }
  CHECK_NOTHROW(images::decode(whole + "a trailer", name));
}

TEST_CASE("a damaged image, another format and too many pixels each have their message") {
  std::string png = contents_of(image_fixture("photo.png"));
  CHECK_THAT(decoding_error(png, 637), ContainsSubstring("29 x 22 pixels, and max_pixels is 637"));
  CHECK_NOTHROW(images::decode(png, "", 638));
  png[100] ^= 1;
  CHECK_THAT(decoding_error(png), ContainsSubstring("the file: the PNG is damaged"));

  std::string jpeg = contents_of(image_fixture("formats/plain.jpg"));
  CHECK_THAT(decoding_error(jpeg, 100), ContainsSubstring("13 x 9 pixels"));
  jpeg.erase(jpeg.size() - 42, 40);
  CHECK_THAT(decoding_error(jpeg), ContainsSubstring("the JPEG is damaged: Corrupt JPEG data"));

  CHECK_THAT(decoding_error(contents_of(image_fixture("huge.png"))),
             ContainsSubstring("100,000 x 100,000 pixels"));
  CHECK_THAT(decoding_error("RIFF1234WEBPVP8 "), ContainsSubstring("WebP is not read"));
  CHECK_THAT(decoding_error("<html>"), ContainsSubstring("neither a JPEG nor a PNG"));
}

}  // namespace tactus::test
