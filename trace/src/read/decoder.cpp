#include <babeltrace2/babeltrace.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <span>
#include <unordered_map>

#include "linux/procfs.hpp"
#include "owned.hpp"
#include "read/trace_files.hpp"

namespace takt {
namespace {

/// The first cause is the most particular.
std::string take_error() {
  const bt_error* error = bt_current_thread_take_error();
  if (error == nullptr) return "for no known cause";
  const std::string message = bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0));
  bt_error_release(error);
  return message.substr(0, message.find_first_of(":\n"));
}

auto find_plugin(const char* name) {
  const bt_plugin* plugin = nullptr;
  if (bt_plugin_find(name, BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin) !=
      BT_PLUGIN_FIND_STATUS_OK)
    throw Error{Error::Kind::machine, fmt::format("libbabeltrace2 has no plugin {}; install it again", name)};
  return owned(plugin, bt_plugin_put_ref);
}

class Sink {
 public:
  explicit Sink(const EventHandler& handler) : handler_{handler} {}

  static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator* iterator,
                                                                    void* self) {
    Sink& sink = *static_cast<Sink*>(self);
    bt_message_array_const messages = nullptr;
    std::uint64_t count = 0;
    // The two kinds of status have the same values.
    const auto status = static_cast<bt_graph_simple_sink_component_consume_func_status>(
        bt_message_iterator_next(iterator, &messages, &count));
    if (status != BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK) return status;
    for (const bt_message* message : std::span{messages, count}) {
      try {
        sink.goes_on_ = sink.goes_on_ && sink.take(message);
      } catch (...) {
        sink.failure = std::current_exception();
        sink.goes_on_ = false;
      }
      bt_message_put_ref(message);
    }
    return sink.goes_on_ ? status : BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
  }

  std::exception_ptr failure;

 private:
  /// Where an event class has the fields that are wanted: `run`, the numbers, and then the text.
  struct Reading {
    TraceEvent::Kind kind{};
    std::vector<std::uint64_t> numbers{};
    std::optional<std::uint64_t> text{};
  };

  bool take(const bt_message* message) {
    std::uint64_t count = 1;
    const bt_message_type type = bt_message_get_type(message);
    if (type == BT_MESSAGE_TYPE_EVENT) return take_event(message);
    if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS) {
      bt_message_discarded_events_get_count(message, &count);
      handler_.on_loss(count, 0);
    } else if (type == BT_MESSAGE_TYPE_DISCARDED_PACKETS) {
      bt_message_discarded_packets_get_count(message, &count);
      handler_.on_loss(0, count);
    }
    return true;
  }

  bool take_event(const bt_message* message) {
    const bt_event* event = bt_message_event_borrow_event_const(message);
    const bt_event_class* type = bt_event_borrow_class_const(event);
    auto known = readings_.find(type);
    if (known == readings_.end()) known = readings_.emplace(type, learn(type)).first;
    const Reading& reading = known->second;
    if (reading.numbers.empty()) return true;

    const bt_field* payload = bt_event_borrow_payload_field_const(event);
    const auto member = [&](std::uint64_t index) {
      return bt_field_structure_borrow_member_field_by_index_const(payload, index);
    };
    TraceEvent found{
        reading.kind, bt_field_integer_signed_get_value(member(reading.numbers[0])),
        Duration{bt_clock_snapshot_get_value(bt_message_event_borrow_default_clock_snapshot_const(message))}};
    for (std::size_t i = 1; i < reading.numbers.size(); ++i)
      found.numbers[i - 1] = bt_field_integer_signed_get_value(member(reading.numbers[i]));
    if (reading.text) found.text = bt_field_string_get_value(member(*reading.text));
    return handler_.on_event(found);
  }

  /// Empty for an event that is not takt's, or lacks a field.
  static Reading learn(const bt_event_class* type) {
    const char* name = bt_event_class_get_name(type);
    const bt_field_class* payload = bt_event_class_borrow_payload_field_class_const(type);
    const auto layout = std::ranges::find_if(kEventLayouts, [&](const EventLayout& each) {
      return name != nullptr && fmt::format("takt:{}", each.name) == name;
    });
    if (layout == kEventLayouts.end() || payload == nullptr ||
        bt_stream_class_borrow_default_clock_class_const(bt_event_class_borrow_stream_class_const(type)) ==
            nullptr)
      return {};
    const auto find = [&](std::string_view field, bt_field_class_type kind) -> std::optional<std::uint64_t> {
      for (std::uint64_t index = 0; index < bt_field_class_structure_get_member_count(payload); ++index) {
        const auto* member = bt_field_class_structure_borrow_member_by_index_const(payload, index);
        if (field == bt_field_class_structure_member_get_name(member) &&
            bt_field_class_get_type(bt_field_class_structure_member_borrow_field_class_const(member)) == kind)
          return index;
      }
      return std::nullopt;
    };
    Reading reading{static_cast<TraceEvent::Kind>(layout - kEventLayouts.begin()),
                    {},
                    find(layout->text, BT_FIELD_CLASS_TYPE_STRING)};
    for (const std::string& field : split(fmt::format("run {}", layout->numbers))) {
      const auto index = find(field, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
      if (!index) return {};
      reading.numbers.push_back(*index);
    }
    return reading;
  }

  const EventHandler& handler_;
  std::unordered_map<const bt_event_class*, Reading> readings_;
  bool goes_on_ = true;
};

}  // namespace

std::string TraceFiles::play(const EventHandler& handler) const {
  const auto check = [&](int status) {
    if (status != 0)
      throw Error{Error::Kind::input,
                  fmt::format("{}: it is not a whole LTTng trace ({})", name, take_error())};
  };
  const auto ctf = find_plugin("ctf");
  const auto utils = find_plugin("utils");
  Sink sink{handler};
  const auto graph = owned(bt_graph_create(0), bt_graph_put_ref);
  const bt_component_filter* muxer = nullptr;
  check(bt_graph_add_filter_component(
      graph.get(), bt_plugin_borrow_filter_component_class_by_name_const(utils.get(), "muxer"), "muxer",
      nullptr, BT_LOGGING_LEVEL_NONE, &muxer));
  for (const fs::path& trace : traces_) {
    const auto parameters = owned(bt_value_map_create(), bt_value_put_ref);
    bt_value* inputs = nullptr;
    check(bt_value_map_insert_empty_array_entry(parameters.get(), "inputs", &inputs));
    check(bt_value_array_append_string_element(inputs, trace.c_str()));
    const bt_component_source* source = nullptr;
    check(bt_graph_add_source_component(
        graph.get(), bt_plugin_borrow_source_component_class_by_name_const(ctf.get(), "fs"), trace.c_str(),
        parameters.get(), BT_LOGGING_LEVEL_NONE, &source));
    // The muxer opens a new port whenever its last is taken.
    for (std::uint64_t port = 0; port < bt_component_source_get_output_port_count(source); ++port) {
      check(bt_graph_connect_ports(graph.get(),
                                   bt_component_source_borrow_output_port_by_index_const(source, port),
                                   bt_component_filter_borrow_input_port_by_index_const(
                                       muxer, bt_component_filter_get_input_port_count(muxer) - 1),
                                   nullptr));
    }
  }
  const bt_component_sink* end = nullptr;
  check(
      bt_graph_add_simple_sink_component(graph.get(), "takt", nullptr, Sink::consume, nullptr, &sink, &end));
  check(bt_graph_connect_ports(graph.get(), bt_component_filter_borrow_output_port_by_index_const(muxer, 0),
                               bt_component_sink_borrow_input_port_by_index_const(end, 0), nullptr));
  const bool is_whole = bt_graph_run(graph.get()) == BT_GRAPH_RUN_STATUS_OK;
  if (sink.failure) std::rethrow_exception(sink.failure);
  return is_whole ? "" : take_error();
}

}  // namespace takt
