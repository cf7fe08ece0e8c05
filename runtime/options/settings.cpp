#include "runtime/options/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"
#include "runtime/options/option_table.hpp"

namespace tilery::detail {
namespace {

/// Guards the values of every layer, and the settings in use.
std::mutex& settings_mutex() { return fork_safe_mutex<Settings>(); }

OptionLayer& process_options() {
  return lasting([] { return OptionLayer(); });
}

void check_option(std::string_view name, const OptionValue& value) {
  Settings trial;
  assign_option(trial, name, value);
}

std::shared_ptr<const Settings> shared_copy_of(const Settings& settings) {
  auto& in_use = lasting([] { return std::vector<std::weak_ptr<const Settings>>(); });
  const std::lock_guard lock(settings_mutex());
  std::erase_if(in_use, [](const auto& known) { return known.expired(); });
  for (const auto& known : in_use) {
    if (auto held = known.lock(); held != nullptr && *held == settings) return held;
  }
  auto made = std::make_shared<const Settings>(settings);
  in_use.push_back(made);
  return made;
}

/// Notices `setenv`, `putenv` and `unsetenv` without reading any string: each of them changes a pointer in `environ`.
class EnvironmentWatch {
 public:
  [[nodiscard]] bool changed() const {
    const char* const* entries = environ;
    if (entries == nullptr) return seen_.size() > 1;
      // `seen_` ends in null too, so a shorter environment differs before the loop can pass its end.
#pragma GCC unroll 8
    for (const char* entry : seen_) {
      if (*entries++ != entry) return true;
    }
    return false;
  }

  void reset() {
    seen_.clear();
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) seen_.push_back(*entry);
    seen_.push_back(nullptr);
  }

 private:
  std::vector<const char*> seen_ = {nullptr};
};

/// A thread's scoped options, and what it has resolved since the last change.
class ThreadSettings {
 public:
  /// Made anew if the thread's own is gone, as it is for the destructors of static variables.
  static ThreadSettings& instance() {
    static thread_local ThreadSettings* current = nullptr;
    if (current == nullptr) {
      current = new ThreadSettings;
      static thread_local const struct Cleanup {
        ~Cleanup() { delete std::exchange(current, nullptr); }
      } cleanup;
    }
    return *current;
  }

  void push(const ScopedOption* guard, std::string_view name, const OptionValue& value) {
    scoped_.push_back({guard, std::string(name), value});
    resolved_ = {};
  }

  void remove(const ScopedOption* guard) {
    std::erase_if(scoped_, [&](const Scoped& option) { return option.guard == guard; });
    resolved_ = {};
  }

  const std::shared_ptr<const Settings>& resolve(const OptionLayer& kernel) {
    // Stamps are read before the values that they stand for, so a change in between is seen by the next call.
    const std::uint64_t process_stamp = process_options().stamp();
    if (process_stamp != process_stamp_ || environment_.changed()) {
      resolved_ = {};
      process_stamp_ = process_stamp;
      environment_.reset();
    }
    const std::uint64_t kernel_stamp = kernel.stamp();
    Resolved& slot = resolved_[kernel_stamp % resolved_.size()];
    if (slot.settings == nullptr || slot.kernel_stamp != kernel_stamp) slot = {kernel_stamp, combine_layers(kernel)};
    return slot.settings;
  }

 private:
  struct Scoped {
    const ScopedOption* guard;
    std::string name;
    OptionValue value;
  };

  struct Resolved {
    std::uint64_t kernel_stamp = 0;
    std::shared_ptr<const Settings> settings;
  };

  [[nodiscard]] std::shared_ptr<const Settings> combine_layers(const OptionLayer& kernel) const {
    Settings settings = settings_from_environment();
    process_options().apply_to(settings);
    kernel.apply_to(settings);
    for (const Scoped& option : scoped_) assign_option(settings, option.name, option.value);
    return shared_copy_of(settings);
  }

  std::vector<Scoped> scoped_;
  std::uint64_t process_stamp_ = 0;
  EnvironmentWatch environment_;
  std::array<Resolved, 61> resolved_;  ///< A prime, since kernels that set n options each have stamps n apart.
};

}  // namespace

void OptionLayer::set(std::string_view name, const OptionValue& value) {
  check_option(name, value);
  static std::uint64_t last_stamp = 0;
  const std::lock_guard lock(settings_mutex());
  std::erase_if(values_, [&](const auto& entry) { return entry.first == name; });
  values_.emplace_back(name, value);
  stamp_.store(++last_stamp, std::memory_order_release);
}

void OptionLayer::apply_to(Settings& settings) const {
  const std::lock_guard lock(settings_mutex());
  for (const auto& [name, value] : values_) assign_option(settings, name, value);
}

std::shared_ptr<const Settings> current_settings(const OptionLayer& kernel) {
  return ThreadSettings::instance().resolve(kernel);
}

}  // namespace tilery::detail

namespace tilery {

void set_option(std::string_view name, const OptionValue& value) { detail::process_options().set(name, value); }

ScopedOption::ScopedOption(std::string_view name, const OptionValue& value) {
  detail::check_option(name, value);
  detail::ThreadSettings::instance().push(this, name, value);
}

ScopedOption::~ScopedOption() { detail::ThreadSettings::instance().remove(this); }

}  // namespace tilery
