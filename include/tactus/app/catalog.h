#pragma once

#include <concepts>

#include "tactus/app/build_context.h"
#include "tactus/config/options.h"

namespace tactus {

namespace detail {

class UntypedBlueprint {
 public:
  virtual ~UntypedBlueprint() = default;
  /// Binds the table's keys to fields of this object.
  virtual void declare(OptionSet& /*options*/) {}
};

}  // namespace detail

/// One table of a recipe: it holds the options of a registered type, and builds from them.
template <class Component, class BuiltFrom = BuildContext>
class Blueprint : public detail::UntypedBlueprint {
 public:
  using Context = BuiltFrom;
  virtual std::shared_ptr<Component> build(const Context& context) const = 0;
};

/// That of a dataset, which the recipe consults before anything is built.
class DataBlueprint : public Blueprint<Dataset, DataContext> {
 public:
  /// Settles the keys whose defaults depend on the model.
  virtual void fit_to(const DataUse& /*use*/) {}
  /// The text from which a tokenizer may learn its vocabulary, if it says what that is.
  virtual std::optional<std::vector<TextDatasetOptions>> corpus() const { return {}; }
};

namespace detail {

class Saver;

struct NoOptions {
  void declare(OptionSet& /*options*/) {}
};

template <class T>
struct OptionsOf {
  using Type = NoOptions;
};
template <class T>
  requires requires { typename T::Options; }
struct OptionsOf<T> {
  using Type = T::Options;
};

/// The blueprint that a class T gets when it is registered as it is.
template <class Kind, class T>
struct BlueprintFor {
  using Type = Kind;
};

struct CatalogEntry {
  std::string type;
  std::string summary;
  std::function<std::shared_ptr<UntypedBlueprint>()> blueprint;
  bool is_saver = false;
  bool changes_model = false;
  bool is_benchmark = false;
  bool is_bundled = false;
};

class UntypedCatalog {
 public:
  /// The type of a table that names none.
  void set_default(std::string type) { default_ = std::move(type); }
  const std::string& default_type() const { return default_; }
  const std::vector<CatalogEntry>& entries() const { return entries_; }
  /// Null if the type is not registered. A program's own comes before a bundled one.
  const CatalogEntry* find(const std::string& type) const;
  const CatalogEntry* find_bundled(const std::string& type) const;
  std::vector<std::string> types() const;
  /// Says that all its entries so far came with Tactus.
  void mark_bundled();

 protected:
  void insert(CatalogEntry entry);

 private:
  std::vector<CatalogEntry> entries_;
  std::string default_;
};

}  // namespace detail

class Benchmark;
class ModelChange;

/// The types of one kind of component that recipes can name. A program's or a plugin's own type
/// takes the place of a bundled one of its name, so a release can bundle any. Otherwise a name can
/// be registered only once.
template <class Base, class Kind = Blueprint<Base>>
class Catalog : public detail::UntypedCatalog {
 public:
  using Context = Kind::Context;
  template <class T>
  using Options = detail::OptionsOf<T>::Type;
  template <class T>
  using Factory = std::function<std::shared_ptr<Base>(const Options<T>&, const Context&)>;

  /// Registers a component. If it has keys, its `Options` struct declares them and its constructor
  /// takes that struct, and after it the context if it likes. A factory can take its place.
  template <std::derived_from<Base> T>
  void add(std::string type, std::string summary, Factory<T> factory = construct<T>) {
    insert({std::move(type), std::move(summary),
            [factory = std::move(factory)] { return std::make_shared<FromFactory<T>>(factory); },
            std::is_convertible_v<T*, detail::Saver*>, std::is_convertible_v<T*, ModelChange*>,
            std::is_convertible_v<T*, Benchmark*>});
  }

  /// Registers a blueprint, such as a Task.
  template <std::derived_from<Kind> T>
  void add(std::string type, std::string summary) {
    insert({std::move(type), std::move(summary), [] { return std::make_shared<T>(); }});
  }

  /// With the options at their defaults.
  static std::shared_ptr<Kind> blueprint(const detail::CatalogEntry& entry) {
    return std::static_pointer_cast<Kind>(entry.blueprint());
  }

 private:
  template <class T>
  class FromFactory final : public detail::BlueprintFor<Kind, T>::Type {
   public:
    explicit FromFactory(Factory<T> factory) : factory_(std::move(factory)) {}
    void declare(OptionSet& options) override { options_.declare(options); }
    std::shared_ptr<Base> build(const Context& context) const override {
      return factory_(options_, context);
    }

   private:
    Options<T> options_;
    Factory<T> factory_;
  };

  template <class T>
  static std::shared_ptr<Base> construct(const Options<T>& options, const Context& context) {
    if constexpr (std::same_as<Options<T>, detail::NoOptions>) {
      return std::make_shared<T>();
    } else if constexpr (std::constructible_from<T, const Options<T>&, const Context&>) {
      return std::make_shared<T>(options, context);
    } else {
      return std::make_shared<T>(options);
    }
  }
};

}  // namespace tactus
