#include "tactus/data/image_dataset.h"

#include <format>
#include <numeric>

#include "support/images.h"
#include "support/jobs.h"
#include "support/libraries.h"
#include "support/recipes.h"
#include "tactus/images/transforms.h"

namespace tactus::test {
namespace {

ImageDataset open_images(const ImageDatasetOptions& options, const LabelNames& labels = {}) {
  log::set_level(log::Level::Error);
  return {options, images::Preprocessing::square(8), labels};
}

std::string error_of_images(const ImageDatasetOptions& options, const LabelNames& labels = {}) {
  return input_error_of([&] { open_images(options, labels); });
}

Batch every_image(const Dataset& data) {
  std::vector<std::int64_t> indices(data.size());
  std::iota(indices.begin(), indices.end(), 0);
  return data.load(indices);
}

/// A workspace with a copy of the folders pets/{train,test}/{cat,dog,fox}.
struct Pets : Workspace {
  Pets() { fs::copy(image_fixture("pets"), "pets", fs::copy_options::recursive); }

  static std::string table_of(const std::string& split) {
    return contents_of(image_fixture("hub/data/" + split + "-00000-of-00001.parquet"));
  }

  const std::string png = contents_of(image_fixture("photo.png"));
};

}  // namespace

TEST_CASE_METHOD(Pets, "a folder for each class gives pixels, labels and names") {
  const ImageDataset data = open_images({.files = {"pets/test"}});
  CHECK(data.class_names() == Strings{"cat", "dog", "fox"});
  const Batch batch = every_image(data);
  CHECK(batch.at("labels").equal(at::tensor({0L, 0L, 1L, 1L, 2L, 2L})));
  CHECK(batch.at("pixel_values").is_contiguous(at::MemoryFormat::ChannelsLast));
  CHECK(batch.at("pixel_values")[3].equal(
      images::preprocess(images::read("pets/test/dog/1.png"), images::Preprocessing::square(8))));
  CHECK(data.describe_sample(3) == "pets/test/dog/1.png");
  CHECK(*batch.origins.at(3).file == "pets/test/dog/1.png");
}

TEST_CASE_METHOD(Pets, "a folder, an archive and Parquet give the same samples of each split") {
  needs_archive();
  needs_arrow();
  const fs::path packed = image_fixture(GENERATE("pets.tar.gz", "hub"));
  const LabelNames names{.given = {"cat", "dog", "fox"}};
  for (const std::string split : {"train", "test"}) {
    const ImageDataset folder = open_images({.files = {"pets/" + split}});
    const ImageDataset named = open_images({.files = {packed}, .split = split}, names);
    CHECK(identical(every_image(named).per_sample, every_image(folder).per_sample));
    CHECK(named.fingerprint() == folder.fingerprint());
    for (const fs::path& files : {packed, fs::path("pets")}) {
      CHECK(open_images({.files = {files}, .is_scored = split == "test"}, names).fingerprint() ==
            folder.fingerprint());
    }
  }
  CHECK(open_images({.files = {packed}, .has_labels = false}).size() == 24);
  CHECK_THAT(error_of_images({.files = {packed}, .split = "tset"}),
             ContainsSubstring(R"(it has no split "tset")"));
}

TEST_CASE_METHOD(Pets, "Parquet keeps its order of classes, and a row that lacks a part is named") {
  needs_arrow();
  const fs::path hub = image_fixture("hub");
  CHECK(open_images({.files = {hub}}).class_names() == Strings{"fox", "cat", "dog"});
  CHECK_THAT(error_of_images({.files = {hub}, .label = "label"}),
             ContainsSubstring(R"(no column is named "label"; it has img)"));
  CHECK_THAT(error_of_images({.files = {image_fixture("unlabelled.parquet")}}),
             ContainsSubstring("unlabelled.parquet:2: the row has no label"));
  CHECK(open_images({.files = {image_fixture("unlabelled.parquet")}, .has_labels = false}).size() ==
        2);
  CHECK_THAT(error_of_images({.files = {image_fixture("paths.parquet")}}),
             ContainsSubstring("paths.parquet:2: the row has no image's bytes"));
  CHECK_THAT(error_of_images({.files = {"pets"}, .label = "kind"}),
             ContainsSubstring("no Parquet file"));
}

TEST_CASE_METHOD(Pets, "classes are matched by name, and one that is called train is no split") {
  fs::remove_all("pets/test/cat");
  const LabelNames names{.given = {"cat", "dog", "fox"}};
  CHECK(every_image(open_images({.files = {"pets/test"}}, names)).at("labels")[0].item<int>() == 1);
  CHECK(every_image(open_images({.files = {"pets/test/fox"}}, names))
            .at("labels")
            .min()
            .item<int>() == 2);
  write("pets/test/test_tube/deeper/a.png", png);
  CHECK_THAT(error_of_images({.files = {"pets/test"}}, names),
             ContainsSubstring(R"(a.png: unknown label "test_tube")"));
  write("pets/test/train/a.png", png);
  CHECK(open_images({.files = {"pets/test"}}).class_names() ==
        Strings{"dog", "fox", "test_tube", "train"});
  CHECK(open_images({.files = {"pets/test"}, .split = "test"}).size() == 6);
  CHECK(open_images({.files = {"pets/train/*/*.png", "pets/train/cat"}}).size() == 18);

  fs::rename("pets/train", "pets/val");
  CHECK_THAT(error_of_images({.files = {"pets"}}),
             ContainsSubstring("name one in the key `split`"));
}

TEST_CASE_METHOD(Pets, "classes that are numbers keep a trained head only if it has as many") {
  const std::string zeros = GENERATE("", "0000");
  for (const char* const digit : {"0", "1"}) write("digits/" + zeros + digit + "/a.png", png);
  LabelNames names{.pretrained = {"tench", "goldfish", "shark"}, .has_trained_head = true};
  const ImageDataset digits = open_images({.files = {"digits"}}, names);
  CHECK(digits.class_names() == Strings{"0", "1"});
  CHECK(every_image(digits).at("labels").equal(at::tensor({0L, 1L})));
  names.pretrained.pop_back();
  CHECK(open_images({.files = {"digits"}}, names).class_names() == names.pretrained);
}

TEST_CASE_METHOD(Pets, "splits are found by the names of files in folders that are no splits") {
  needs_arrow();
  const std::string ending = GENERATE("-0000.parquet", "/0000.parquet");
  for (const std::string folder : {"ds/a/", "ds/b/"}) {
    write(std::format("{}train{}", folder, ending), table_of("train"));
    write(std::format("{}test{}", folder, ending), table_of("test"));
  }
  CHECK(open_images({.files = {"ds"}}).size() == 36);
  CHECK(open_images({.files = {"ds"}, .is_scored = true}).size() == 12);
  CHECK(open_images({.files = {"ds"}, .split = "test"}).size() == 12);
}

TEST_CASE_METHOD(Pets, "a file's split is its name up to the shard's number") {
  needs_arrow();
  const std::string start = GENERATE("ds/", "ds/food-101-");
  for (const char* const name : {"train-00000-of-00002-9f", "train_1", "test_hard-0000"}) {
    write(start + name + ".parquet", table_of("train"));
  }
  for (const char* const name : {"test", "train_extra-0"}) {
    write(start + name + ".parquet", table_of("test"));
  }
  CHECK(open_images({.files = {"ds"}}).size() == 36);
  CHECK(open_images({.files = {"ds"}, .is_scored = true}).size() == 6);
  CHECK(open_images({.files = {"ds"}, .split = "test_hard"}).size() == 18);
}

TEST_CASE_METHOD(Pets, "folders for training and testing are splits beside one that is neither") {
  fs::rename("pets/train", "pets/seg_train");
  fs::rename("pets/test", GENERATE("pets/seg_test", "pets/val"));
  write("pets/seg_pred/a.png", png);
  CHECK(open_images({.files = {"pets"}}).class_names() == Strings{"cat", "dog", "fox"});
  CHECK(open_images({.files = {"pets"}, .is_scored = true}).size() == 6);
}

TEST_CASE_METHOD(Pets, "what `datasets` has cached beside its data is passed over") {
  needs_arrow();
  write("ds/train/data-00000-of-00001.parquet", table_of("train"));
  write("ds/train/cache-0a1b.arrow", table_of("train"));
  write("ds/train/" + std::string(GENERATE("state.json", "dataset_info.json")), "{}");
  log::set_level(log::Level::Info);
  const std::string log = log_of([] {
    CHECK(ImageDataset({.files = {"ds"}}, images::Preprocessing::square(8)).size() == 18);
  });
  CHECK_THAT(log, ContainsSubstring("cache-0a1b.arrow: passed over"));
}

TEST_CASE_METHOD(Pets, "a column of classes beside a plain one called label needs the key") {
  needs_arrow();
  const fs::path file = image_fixture("two_labels.parquet");
  CHECK_THAT(error_of_images({.files = {file}}), ContainsSubstring("say in the key `label`"));
  CHECK(open_images({.files = {file}, .label = "label"}).class_names() == Strings{"0", "1"});
}

TEST_CASE_METHOD(Pets, "stray files are passed over, and no image is") {
  for (const char* const stray : {".DS_Store", "cat/._0.png", "cat/Thumbs.db", "notes.txt"}) {
    write(fs::path("pets/train") / stray, "BMW");
  }
  write("pets/train/cat/no extension", png);
  log::set_level(log::Level::Info);
  const std::string log = log_of([] {
    CHECK(ImageDataset({.files = {"pets/train"}}, images::Preprocessing::square(8)).size() == 19);
  });
  CHECK_THAT(log, ContainsSubstring("passed over 2") && ContainsSubstring("cat/Thumbs.db"));

  const auto [file, contents, cause] = GENERATE(table<std::string, std::string, std::string>(
      {{"dog/a", "GIF89a", "GIF is not read"},
       {"dog/a.JPG", "<html>", "it is neither"},
       {"dog/a.png", "", "the file is empty"},
       {"dog/a.png", contents_of(image_fixture("photo.png")).substr(0, 200), "the PNG is damaged"},
       {"a.png", contents_of(image_fixture("photo.png")), "it is in no folder"}}));
  write("pets/train/" + file, contents);
  CHECK_THAT(error_of_images({.files = {"pets"}}),
             ContainsSubstring(std::format("pets/train/{}: {}", file, cause)));
  CHECK(open_images({.files = {"pets"}, .split = "test"}).size() == 6);
}

TEST_CASE_METHOD(Pets, "a link to an image is a sample, and a broken one is named") {
  fs::create_symlink("../dog/0.png", "pets/test/cat/link.png");
  CHECK(open_images({.files = {"pets/test"}}).size() == 7);
  fs::remove("pets/test/dog/0.png");
  CHECK_THAT(error_of_images({.files = {"pets/test"}}),
             ContainsSubstring("cat/link.png: it is a link to a file that is not there"));
}

TEST_CASE_METHOD(Pets, "what an archive cannot give is an error") {
  needs_archive();
  const std::string archive = contents_of(image_fixture("pets.tar.gz"));
  write("short.tar.gz", archive.substr(0, archive.size() / 2));
  CHECK_THAT(error_of_images({.files = {"short.tar.gz"}}), ContainsSubstring("short.tar.gz"));
  CHECK_THAT(error_of_images({.files = {image_fixture("linked.tar.gz")}}),
             ContainsSubstring("dog/0.png): it is a link"));
  CHECK_THAT(error_of_images({.files = {image_fixture("pets.tar.gz")}, .max_pixels = 170}),
             ContainsSubstring("(./pets/train/cat/5.png): the image has 15 x 12 pixels"));
  write("pets/pets.tgz", archive);
  CHECK_THAT(error_of_images({.files = {"pets"}}), ContainsSubstring("it has both"));

  const ImageDatasetOptions options{.files = {"pets/pets.tgz"}, .split = "test", .cache = "cache"};
  open_images(options);
  const fs::path pack = "cache" / fs::path(names_in("cache").at(0));
  flip_bit(pack, 50);
  CHECK_THAT(input_error_of([&] { every_image(open_images(options)); }),
             ContainsSubstring("in the cache is damaged"));
  fs::resize_file(pack, fs::file_size(pack) - 1);
  CHECK(every_image(open_images(options)).samples() == 6);
}

TEST_CASE_METHOD(Pets,
                 "the fingerprint follows the images and their classes, and not their place") {
  // Enough for a list in the cache.
  for (int i = 0; i < 20; ++i) write(std::format("pets/train/cat/more{}.png", i), png);
  const auto fingerprint = [] { return open_images({.files = {"moved"}}).fingerprint(); };
  const std::string before = open_images({.files = {"pets"}}).fingerprint();
  fs::rename("pets", "moved");
  CHECK(fingerprint() == before);

  fs::rename("moved/train/cat/more9.png", "moved/train/dog/!.png");
  const std::string relabelled = fingerprint();
  CHECK(relabelled != before);
  const ImageDataset open = open_images({.files = {"moved"}});
  write("moved/train/fox/0.png", png);
  CHECK(fingerprint() != relabelled);
  CHECK_THAT(input_error_of([&] { every_image(open); }),
             ContainsSubstring("fox/0.png: the file has changed"));
}

TEST_CASE_METHOD(Pets, "only training is augmented, and by each sample's key alone") {
  using enum images::Augmentation::Crop;
  const images::Augmentation augmentation =
      GENERATE(images::Augmentation{.crop = Resized}, images::Augmentation{.crop = Padded},
               images::Augmentation{.flip = true}, images::Augmentation{.rand_augment = 2},
               images::Augmentation{.jitter = {.contrast = 0.5}},
               images::Augmentation{.jitter = {.hue = 0.3}});
  const ImageDataset data = open_images({.files = {"pets"}, .augmentation = augmentation});
  const std::vector<std::int64_t> indices(8, 5);
  std::vector<RandomKey> keys;
  keys.reserve(indices.size());
  for (int i = 0; i < 8; ++i) keys.push_back(RandomKey(0)[i]);
  const at::Tensor plain = open_images({.files = {"pets"}}).load(indices).at("pixel_values");
  CHECK(data.load_for({indices, keys}).at("pixel_values").equal(plain));
  const at::Tensor trained = data.load_for({indices, keys, true}).at("pixel_values");
  CHECK_FALSE(trained.equal(trained[0].expand_as(plain)));
  CHECK(data.load_for({std::span(indices).last(3), std::span(keys).last(3), true})
            .at("pixel_values")
            .equal(trained.slice(0, 5)));
}

TEST_CASE_METHOD(Project, "held-out images are of each class, and are not augmented") {
  Assembled built(image_assignments() +
                  Strings{"data.eval=", "data.train.held_out=0.33", "data.train.stratify=true"});
  const Batch held_out = every_image(*built.setup.evaluators.at(0).data);
  CHECK(held_out.at("labels").bincount().equal(at::full({3}, 2, at::kLong)));
  CHECK(built.setup.train_data->size() == 12);

  int scored = 0;
  built.setup.train.max_duration = Time("1ba");
  fit(with(
      built.setup, at_event(Event::EVAL_BATCH_START, -1, [&](const State& state, Control&) {
        for (std::int64_t i = 0; i < state.batch().samples(); ++i, ++scored) {
          CHECK(state.batch().at("pixel_values")[i].equal(images::preprocess(
              images::read(*state.batch().origins[i].file), images::Preprocessing::square(32))));
        }
      })));
  CHECK(scored == 6);
}

TEST_CASE_METHOD(Pets, "the manual's program reads images") {
  CHECK(Program({"pets"}, "docs_images").finish().out ==
        "3 classes, and views of [1, 2, 3, 64, 64]\n");
}

TEST_CASE_METHOD(Pets, "the bundled ResNet's recipe trains") {
  const OnCpuOnly on_cpu;
  setenv("IMAGES", fs::absolute("pets").c_str(), 1);
  const Outcome outcome = run_tactus({"train", source_folder() / "recipes/images/resnet_small.toml",
                                      "--set=train.max_duration=4ba", "--set=train.batch_size=6"});
  unsetenv("IMAGES");
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK(metrics_of("runs/resnet-small", "eval").back().contains("accuracy"));
}

TEST_CASE_METHOD(Project, "keys of image data that would do nothing are refused") {
  const auto [key, cause] = GENERATE(table<std::string, std::string>(
      {{"data.train.crop_padding=2", R"(crop is not "padded")"},
       {"data.train.crop_scale=[0.9, 0.5]", "expected [lowest, highest]"},
       {"data.eval.flip=true", "flip: it has no effect, since an evaluator's images are never"},
       {"data.train.size=64", "model.image_size"}}));
  CHECK_THAT(input_error_of([&] { Assembled(image_assignments() + Strings{key}); }),
             ContainsSubstring(cause));
}

}  // namespace tactus::test
