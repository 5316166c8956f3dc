#include "deferred/graph.hpp"

#include <algorithm>
#include <map>
#include <sstream>

namespace plait::patterns::detail {
namespace {

/// Graphviz gives backslashes and entities a meaning even inside quotes.
std::string escaped(const std::string& label) {
  std::string text;
  for (const char letter : label) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    if (letter == '&') text += "amp;";
  }
  return text;
}

}  // namespace

void clear_marks(const Ops& ops) {
  for (const auto& op : ops) {
    for (const Touch& touch : op->touches) {
      touch.storage->marks = {.live = touch.storage->held || touch.storage->owner != nullptr};
    }
  }
}

void retire(const Op& op) {
  for (const Touch& touch : op.touches) touch.storage->waiting_writers -= is_write(touch) ? 1 : 0;
}

Index drop_unused(Ops& waiting) {
  clear_marks(waiting);
  for (auto op = waiting.rbegin(); op != waiting.rend(); ++op) {
    const auto& touches = (*op)->touches;
    if (std::none_of(touches.begin(), touches.end(), [](const Touch& touch) {
          return is_write(touch) && touch.storage->marks.live;
        })) {
      retire(**op);
      op->reset();
      continue;
    }
    for (const Touch& touch : touches) {
      if (touch.access == Access::write) touch.storage->marks.live = false;
    }
    for (const Touch& touch : touches) {
      if (touch.access != Access::write) touch.storage->marks.live = true;
    }
  }
  return static_cast<Index>(std::erase(waiting, nullptr));
}

Ops take_needed(Ops& waiting, std::span<Storage* const> wanted) {
  clear_marks(waiting);
  for (Storage* const storage : wanted) storage->marks.read_later = true;
  const auto must_come_first = [](const Touch& touch) {
    const Storage::Marks& marks = touch.storage->marks;
    return marks.written_later || (marks.read_later && is_write(touch));
  };
  Ops needed;
  for (auto op = waiting.rbegin(); op != waiting.rend(); ++op) {
    const auto& touches = (*op)->touches;
    if (std::none_of(touches.begin(), touches.end(), must_come_first)) continue;
    for (const Touch& touch : touches) {
      Storage::Marks& marks = touch.storage->marks;
      (is_write(touch) ? marks.written_later : marks.read_later) = true;
    }
    needed.push_back(std::move(*op));
  }
  std::erase(waiting, nullptr);
  std::reverse(needed.begin(), needed.end());
  return needed;
}

std::vector<Ops> in_levels(Ops ops) {
  clear_marks(ops);
  std::vector<Ops> levels;
  for (auto& op : ops) {
    int level = 0;
    for (const Touch& touch : op->touches) {
      const Storage::Marks& marks = touch.storage->marks;
      level = std::max(level, (is_write(touch) ? marks.writable : marks.readable)[touch.piecewise]);
    }
    for (const Touch& touch : op->touches) {
      Storage::Marks& marks = touch.storage->marks;
      for (const bool piecewise : {false, true}) {
        const int next = piecewise && touch.piecewise ? level : level + 1;
        marks.writable[piecewise] = std::max(marks.writable[piecewise], next);
        if (is_write(touch)) marks.readable[piecewise] = std::max(marks.readable[piecewise], next);
      }
    }
    if (level == static_cast<int>(levels.size())) levels.emplace_back();
    levels[level].push_back(std::move(op));
  }
  return levels;
}

std::string to_graphviz(const Ops& ops, const Storage* effects, bool with_places) {
  struct History {
    std::optional<std::size_t> writer;
    std::vector<std::size_t> readers;
  };
  std::unordered_map<const Storage*, History> histories;
  std::ostringstream dot;
  dot << "digraph plait {\n  node [shape=box];\n";
  for (std::size_t i = 0; i < ops.size(); ++i) {
    dot << "  op" << i << " [label=\"" << escaped(ops[i]->label);
    if (with_places) dot << (ops[i]->place == Place::host ? "\\nhost" : "\\ndevice");
    dot << "\"];\n";

    // For each earlier op that this one waits for, whether data flow between them.
    std::map<std::size_t, bool> carries_data;
    for (const Touch& touch : ops[i]->touches) {
      const History& history = histories[touch.storage.get()];
      if (history.writer) {
        carries_data[*history.writer] |=
            touch.access != Access::write && touch.storage.get() != effects;
      }
      if (!is_write(touch)) continue;
      for (const std::size_t reader : history.readers) carries_data.try_emplace(reader, false);
    }
    for (const auto& [earlier, data] : carries_data) {
      dot << "  op" << earlier << " -> op" << i << (data ? ";\n" : " [style=dashed];\n");
    }
    for (const Touch& touch : ops[i]->touches) {
      History& history = histories[touch.storage.get()];
      if (is_write(touch)) {
        history = {i, {}};
      } else {
        history.readers.push_back(i);
      }
    }
  }
  dot << "}\n";
  return dot.str();
}

}  // namespace plait::patterns::detail
