/// Python's stable interface, with references and failures as C++ has them.
#pragma once

#include <Python.h>
#include <memory>
#include <string_view>

namespace tw {

/// Thrown where Python's exception is already set.
struct Raised {};

struct Release {
  void operator()(PyObject *object) const { Py_DECREF(object); }
};
/// An owned reference.
using Object = std::unique_ptr<PyObject, Release>;

/// Takes what a function of Python's gave, which is null if it failed.
inline Object own(PyObject *object) {
  if (!object)
    throw Raised();
  return Object(object);
}

inline Object text(std::string_view bytes) {
  return own(
      PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), "backslashreplace"));
}

template <typename Range, typename Convert>
Object listOf(Range &&range, Convert convert) {
  Object list = own(PyList_New(range.size()));
  Py_ssize_t index = 0;
  for (auto &each : range)
    PyList_SetItem(list.get(), index++, convert(each).release());
  return list;
}

/// While one lives, other threads run Python, and this one must not.
class Unlocked {
public:
  Unlocked() = default;
  Unlocked(const Unlocked &) = delete;
  // At exit, Python ends a daemon thread here by unwinding it.
  ~Unlocked() noexcept(false) { PyEval_RestoreThread(thread); }

  /// Runs Python's signal handlers, and says whether one raised an exception.
  bool isInterrupted() {
    PyEval_RestoreThread(thread);
    wasInterrupted = wasInterrupted || PyErr_CheckSignals();
    thread = PyEval_SaveThread();
    return wasInterrupted;
  }

private:
  PyThreadState *thread = PyEval_SaveThread();
  bool wasInterrupted = false;
};

} // namespace tw
