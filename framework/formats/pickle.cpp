// A pickle is a program for a stack machine; Python's pickletools.py describes each instruction.
#include "formats/pickle.h"

#include <algorithm>
#include <format>
#include <unordered_map>

#include "core/strings.h"

namespace tactus::detail {
namespace {

enum class Opcode : std::uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Pop = '0',
  PopMark = '1',
  Duplicate = '2',
  Bytes = 'B',
  ShortBytes = 'C',
  Real = 'G',
  IntegerLine = 'I',
  Integer4 = 'J',
  Integer1 = 'K',
  Integer2 = 'M',
  None = 'N',
  PersistentId = 'Q',
  Reduce = 'R',
  String = 'T',
  ShortString = 'U',
  Text = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  Get1 = 'h',
  Get4 = 'j',
  Instantiate = 'o',
  Put1 = 'q',
  Put4 = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Protocol = 0x80,
  NewObject = 0x81,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  True = 0x88,
  False = 0x89,
  Long1 = 0x8A,
  Long4 = 0x8B,
  ShortText = 0x8C,
  Text8 = 0x8D,
  Bytes8 = 0x8E,
  EmptySet = 0x8F,
  AddItems = 0x90,
  FrozenSet = 0x91,
  NewObjectWithKeywords = 0x92,
  StackGlobal = 0x93,
  Memoize = 0x94,
  Frame = 0x95,
  ByteArray8 = 0x96,
};

class PickleMachine {
 public:
  PickleMachine(ByteReader& bytes, std::deque<Pickled>& values) : bytes_(bytes), values_(values) {}

  const Pickled* run() {
    for (auto code = bytes_.number<Opcode>(); code != Opcode::Stop;
         code = bytes_.number<Opcode>()) {
      spend(1);
      if (run_scalar(code) || run_container(code) || run_object(code) || run_stack(code)) continue;
      throw Malformed(
          std::format("its pickle has the unknown instruction 0x{:02X}", static_cast<int>(code)));
    }
    return pop();
  }

 private:
  using Kind = Pickled::Kind;
  using Items = std::vector<const Pickled*>;

  bool run_scalar(Opcode code) {
    switch (code) {
      case Opcode::None:
        return push({});
      case Opcode::True:
      case Opcode::False:
        return push({Kind::Boolean, code == Opcode::True ? 1 : 0});
      case Opcode::Integer1:
        return push({Kind::Integer, bytes_.number<std::uint8_t>()});
      case Opcode::Integer2:
        return push({Kind::Integer, bytes_.number<std::uint16_t>()});
      case Opcode::Integer4:
        return push({Kind::Integer, bytes_.number<std::int32_t>()});
      case Opcode::IntegerLine:
        return push(decimal(line()));
      case Opcode::Long1:
        return push(long_integer(sized<std::uint8_t>()));
      case Opcode::Long4:
        return push(long_integer(sized<std::uint32_t>()));
      case Opcode::Real:
        return push(
            {.kind = Kind::Real,
             .real = std::bit_cast<double>(__builtin_bswap64(bytes_.number<std::uint64_t>()))});
      case Opcode::ShortString:
      case Opcode::ShortText:
        return push({.kind = Kind::Text, .text = sized<std::uint8_t>()});
      case Opcode::String:
      case Opcode::Text:
        return push({.kind = Kind::Text, .text = sized<std::uint32_t>()});
      case Opcode::Text8:
        return push({.kind = Kind::Text, .text = sized<std::uint64_t>()});
      case Opcode::ShortBytes:
        return push({.kind = Kind::Opaque, .text = sized<std::uint8_t>()});
      case Opcode::Bytes:
        return push({.kind = Kind::Opaque, .text = sized<std::uint32_t>()});
      case Opcode::Bytes8:
      case Opcode::ByteArray8:
        return push({.kind = Kind::Opaque, .text = sized<std::uint64_t>()});
      default:
        return false;
    }
  }

  bool run_container(Opcode code) {
    switch (code) {
      case Opcode::EmptyTuple:
      case Opcode::EmptyList:
      case Opcode::EmptySet:
        return push({Kind::List});
      case Opcode::EmptyDict:
        return push({Kind::Dict});
      case Opcode::Tuple1:
      case Opcode::Tuple2:
      case Opcode::Tuple3:
        return push(
            {.kind = Kind::List,
             .items = pop_last(static_cast<int>(code) - static_cast<int>(Opcode::Tuple1) + 1)});
      case Opcode::Tuple:
      case Opcode::FrozenSet:
        return push({.kind = Kind::List, .items = pop_to_mark()});
      case Opcode::Append:
        return extend(Kind::List, pop_last(1));
      case Opcode::Appends:
      case Opcode::AddItems:
        return extend(Kind::List, pop_to_mark());
      case Opcode::SetItem:
        return extend(Kind::Dict, pop_last(2));
      case Opcode::SetItems:
        return extend(Kind::Dict, pop_to_mark());
      default:
        return false;
    }
  }

  bool run_object(Opcode code) {
    switch (code) {
      case Opcode::Global:
        line();  // the module
        return push({.kind = Kind::Global, .text = line()});
      case Opcode::StackGlobal:
        return push({.kind = Kind::Global, .text = pop_last(2)[1]->text});
      case Opcode::NewObjectWithKeywords:
        pop();
        [[fallthrough]];
      case Opcode::Reduce:
      case Opcode::NewObject:
        return push(described_call(pop_last(2)));
      case Opcode::Instantiate:
        pop_to_mark();
        return push({.kind = Kind::Object, .text = "instance"});
      case Opcode::Build:
        pop();  // the object's attributes
        return true;
      case Opcode::PersistentId:
        return push({.kind = Kind::Persistent, .arguments = pop()});
      default:
        return false;
    }
  }

  bool run_stack(Opcode code) {
    switch (code) {
      case Opcode::Protocol:
        bytes_.take(1);
        break;
      case Opcode::Frame:
        bytes_.take(8);
        break;
      case Opcode::Mark:
        marks_.push_back(stack_.size());
        break;
      case Opcode::Pop:
        pop();
        break;
      case Opcode::PopMark:
        pop_to_mark();
        break;
      case Opcode::Duplicate:
        stack_.push_back(top());
        break;
      case Opcode::Put1:
      case Opcode::Put4:
        memo_[slot(code == Opcode::Put4)] = top();
        break;
      case Opcode::Memoize:
        memo_.emplace(memo_.size(), top());
        break;
      case Opcode::Get1:
      case Opcode::Get4:
        stack_.push_back(recall(slot(code == Opcode::Get4)));
        break;
      default:
        return false;
    }
    return true;
  }

  Pickled described_call(const Items& callable_and_arguments) {
    Pickled call{.kind = Kind::Object,
                 .text = callable_and_arguments[0]->text,
                 .arguments = callable_and_arguments[1]};
    if (call.text == "set" && call.argument(0).kind == Kind::List) {
      spend(call.argument(0).items.size());
      return call.argument(0);
    }
    if (call.text != "OrderedDict") return call;
    // Python 2 passed the members to the constructor.
    Pickled dict{Kind::Dict};
    for (const Pickled* const pair : call.argument(0).items) {
      spend(1);
      dict.items.insert(dict.items.end(), {&pair->item(0), &pair->item(1)});
    }
    return dict;
  }

  static Pickled long_integer(std::string_view bytes) {
    if (bytes.size() > 8) return {Kind::Opaque};
    std::int64_t value = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&value));
    return {Kind::Integer, value};
  }

  static Pickled decimal(std::string_view digits) {
    const std::optional<std::int64_t> value = parse_integer(digits);
    return value ? Pickled{Kind::Integer, *value} : Pickled{Kind::Opaque};
  }

  template <class Size>
  std::string_view sized() {
    return bytes_.take(bytes_.number<Size>());
  }

  std::string_view line() {
    const std::string_view text = bytes_.take(bytes_.rest().find('\n'));
    bytes_.take(1);
    return text;
  }

  std::size_t slot(bool is_wide) {
    return is_wide ? bytes_.number<std::uint32_t>() : bytes_.number<std::uint8_t>();
  }

  Pickled* recall(std::size_t number) const {
    const auto found = memo_.find(number);
    if (found == memo_.end()) throw Malformed("its pickle refers to a value that it never made");
    return found->second;
  }

  void spend(std::size_t steps) {
    constexpr std::size_t kMostSteps = 4'000'000;
    steps_ += steps;
    if (steps_ > kMostSteps) throw Malformed("its pickle has more than 4 million instructions");
  }

  bool push(Pickled value) {
    stack_.push_back(&values_.emplace_back(std::move(value)));
    return true;
  }

  Pickled* top() const {
    if (stack_.empty()) throw Malformed("its pickle takes more values than it made");
    return stack_.back();
  }

  Pickled* pop() {
    Pickled* const value = top();
    stack_.pop_back();
    return value;
  }

  Items pop_last(std::size_t count) {
    if (count > stack_.size()) throw Malformed("its pickle takes more values than it made");
    Items items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    if (marks_.empty()) throw Malformed("its pickle ends a sequence that it never began");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return pop_last(stack_.size() - mark);
  }

  // An object that takes items is of a subclass of list or dict.
  bool extend(Kind kind, const Items& items) {
    Pickled& container = *top();
    if (container.kind == Kind::Object) container = {kind};
    if (container.kind != kind || (kind == Kind::Dict && items.size() % 2 != 0)) {
      throw Malformed("its pickle adds items to something that takes none");
    }
    container.items.insert(container.items.end(), items.begin(), items.end());
    return true;
  }

  ByteReader& bytes_;
  std::deque<Pickled>& values_;
  std::vector<Pickled*> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::size_t, Pickled*> memo_;
  std::size_t steps_ = 0;
};

}  // namespace

Pickle::Pickle(ByteReader& bytes) : root_(PickleMachine(bytes, values_).run()) {}

}  // namespace tactus::detail
