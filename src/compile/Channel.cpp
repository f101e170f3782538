#include "compile/Channel.h"
#include "compile/Stored.h"
#include "support/Files.h"
#include "llvm/Support/JSON.h"
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

namespace tw {
namespace {

namespace json = llvm::json;
constexpr std::chrono::milliseconds patience(50);

/// Whether the child, which has other descriptors, can map the same file.
bool goesByName(const llvm::MemoryBuffer &source) {
  StringRef path = source.getBufferIdentifier();
  return source.getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap &&
         !path.starts_with("/proc/") && !path.starts_with("/dev/fd/") &&
         !path.starts_with("/dev/std");
}

/// They travel apart from the JSON, as they need not be UTF-8.
template <typename Options> auto textsOf(Options &options) {
  return std::array{&options.entry, &options.winograd, &options.weights,
                    &options.sizes};
}

} // namespace

llvm::Error Channel::transfer(char *bytes, size_t size, bool sends) {
  while (size) {
    if (auto now = std::chrono::steady_clock::now(); now >= nextQuestion) {
      nextQuestion = now + patience;
      if (!keepsWaiting())
        break;
    }
    ssize_t count =
        sends ? ::send(socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)
              : recv(socket, bytes, size, MSG_DONTWAIT);
    if (count > 0) {
      bytes += count;
      size -= count;
    } else if (count < 0 && errno == EAGAIN) {
      pollfd wanted = {socket, short(sends ? POLLOUT : POLLIN)};
      poll(&wanted, 1, patience.count());
    } else {
      break;
    }
  }
  isBroken |= size != 0;
  return size ? makeError("the other process went away")
              : llvm::Error::success();
}

llvm::Error Channel::send(ArrayRef<StringRef> parts, bool dropsLast) {
  constexpr size_t chunkBytes = 16 << 20;
  uint64_t size = 0;
  for (StringRef part : parts)
    size += part.size();
  if (llvm::Error error =
          transfer(reinterpret_cast<char *>(&size), sizeof size, true))
    return error;
  for (const StringRef &part : parts)
    for (StringRef rest = part; !rest.empty(); rest = rest.substr(chunkBytes)) {
      char *first = const_cast<char *>(rest.data());
      if (llvm::Error error =
              transfer(first, std::min(rest.size(), chunkBytes), true))
        return error;
      if (dropsLast && &part == &parts.back() && rest.size() > chunkBytes)
        madvise(first, chunkBytes, MADV_DONTNEED);
    }
  return llvm::Error::success();
}

llvm::Expected<Source> Channel::receive(StringRef name, bool lasts) {
  uint64_t size;
  if (llvm::Error error =
          transfer(reinterpret_cast<char *>(&size), sizeof size, false))
    return error;
  auto bytes = allocatePages(size, name);
  if (!bytes)
    return bytes.takeError();
  if (!lasts)
    madvise((*bytes)->getBufferStart(), size, MADV_NOHUGEPAGE);
  if (llvm::Error error = transfer((*bytes)->getBufferStart(), size, false))
    return error;
  return std::move(*bytes);
}

llvm::Error Channel::sendRequest(const Sources &sources,
                                 ArrayRef<StringRef> appendix,
                                 const CompileOptions &options) {
  bool byName = appendix.empty() && goesByName(*sources.program);
  json::Object fields{{"version", TILEWRIGHT_VERSION},
                      {"threads", options.threads},
                      {"shapes", options.shapes},
                      {"byName", byName},
                      {"hasSchedule", bool(sources.schedule)}};
  if (options.lentWeights)
    fields["lent"] = json::Array(*options.lentWeights);
  std::string head;
  llvm::raw_string_ostream(head) << json::Value(std::move(fields));
  std::vector<SmallVector<StringRef, 1>> messages = {{head}};
  for (const std::string *text : textsOf(options))
    messages.push_back({*text});
  messages.push_back({sources.program->getBufferIdentifier()});
  messages.push_back({byName ? "" : sources.program->getBuffer()});
  llvm::append_range(messages.back(), appendix);
  if (sources.schedule) {
    messages.push_back({sources.schedule->getBufferIdentifier()});
    messages.push_back({sources.schedule->getBuffer()});
  }
  for (ArrayRef<StringRef> message : messages)
    if (llvm::Error error = send(message))
      return error;
  return llvm::Error::success();
}

llvm::Error Channel::receiveRequest(Sources &sources, CompileOptions &options) {
  auto receiveText = [&](std::string &text) {
    llvm::Expected<Source> bytes = receive();
    if (bytes)
      text = (*bytes)->getBuffer();
    return bytes.takeError();
  };
  auto receiveFile = [&](Source &file) {
    std::string name;
    if (llvm::Error error = receiveText(name))
      return error;
    return receive(name).moveInto(file);
  };

  std::string head, version;
  if (llvm::Error error = receiveText(head))
    return error;
  llvm::Expected<json::Value> value = json::parse(head);
  if (!value)
    return value.takeError();
  bool byName = false, hasSchedule = false;
  std::optional<std::vector<std::string>> lent;
  json::Path::Root root;
  json::ObjectMapper object(*value, root);
  if (!object || !object.map("version", version) ||
      version != TILEWRIGHT_VERSION ||
      !object.map("threads", options.threads) ||
      !object.map("shapes", options.shapes) || !object.map("byName", byName) ||
      !object.map("hasSchedule", hasSchedule) || !object.map("lent", lent))
    return makeError("Tilewright " TILEWRIGHT_VERSION " was installed after "
                     "this process loaded another version; start it again");
  if (lent)
    options.lentWeights.emplace(lent->begin(), lent->end());
  for (std::string *text : textsOf(options))
    if (llvm::Error error = receiveText(*text))
      return error;
  if (llvm::Error error = receiveFile(sources.program))
    return error;
  if (byName)
    if (llvm::Error error = readFile(sources.program->getBufferIdentifier())
                                .moveInto(sources.program))
      return error;
  return hasSchedule ? receiveFile(sources.schedule) : llvm::Error::success();
}

llvm::Error Channel::sendResult(Compiled compiled) {
  if (llvm::Error error =
          send({storedHead(compiled), compiled.image.weights.view},
               /*dropsLast=*/true))
    return error;
  // The host takes an early end for a crash, so this waits to be killed.
  consumeError(receive().takeError());
  return llvm::Error::success();
}

llvm::Expected<Compiled> Channel::receiveResult() {
  llvm::Expected<Source> bytes = receive("", /*lasts=*/true);
  if (!bytes)
    return bytes.takeError();
  if (std::optional<Compiled> compiled = readStored(std::move(*bytes)))
    return std::move(*compiled);
  return makeError("the compiler's answer is damaged");
}

} // namespace tw
